#include "common/base/hash.h"

#include <xxhash.h>

#include <charconv>

#include "absl/strings/str_format.h"

// Builds of xxHash that choose their vector width at run time add this entry point.
extern "C" [[gnu::weak]] XXH64_hash_t XXH3_64bits_withSeed_dispatch(const void*, size_t, XXH64_hash_t);

namespace shardpack {

uint64_t Hash(std::string_view bytes, uint64_t seed) {
  const auto hash = XXH3_64bits_withSeed_dispatch ? XXH3_64bits_withSeed_dispatch : XXH3_64bits_withSeed;
  return hash(bytes.data(), bytes.size(), seed);
}

std::string HashToHex(uint64_t hash) { return absl::StrFormat("%016x", hash); }

std::optional<uint64_t> HashFromHex(std::string_view text) {
  uint64_t hash = 0;
  const char* end = text.data() + text.size();
  if (text.size() != 16 || std::from_chars(text.data(), end, hash, 16).ptr != end) return std::nullopt;
  return hash;
}

}  // namespace shardpack
