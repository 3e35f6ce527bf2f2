// XXH3, 64 bits: the one hash of the format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shardpack {

uint64_t Hash(std::string_view bytes, uint64_t seed = 0);

// Sixteen lower-case hexadecimal digits.
std::string HashToHex(uint64_t hash);
std::optional<uint64_t> HashFromHex(std::string_view text);

}  // namespace shardpack
