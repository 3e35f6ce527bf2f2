#include "packer/tar/tar_padding.h"

#include <algorithm>
#include <array>

#include "common/base/bytes.h"
#include "common/base/text.h"
#include "packer/tar/tar_blocks.h"

namespace shardpack {

bool IsTarPadding(uint64_t member_bytes, uint64_t zeros) {
  // A writer adds two blocks, and then fills its record. Any run of zeros would fit some size of record, so
  // only the customary sizes count. Other small ones would excuse too many holes.
  constexpr auto kBlocksInRecord =
      std::to_array<uint64_t>({1, 20, 64, 126, 128, 256, 512, 1024, 2048, 4096, 8192});
  return std::ranges::any_of(kBlocksInRecord, [&](uint64_t blocks) {
    const uint64_t record = blocks * kTarBlockBytes;
    return CeilDiv(member_bytes + 2 * kTarBlockBytes, record) * record == member_bytes + zeros;
  });
}

bool HasZeroedEnd(std::string_view name, uint64_t zeros, char last_byte) {
  // A camera's trailer may end in a few zeros, and any number may follow the image's closing mark.
  constexpr uint64_t kFewZeros = 16;
  if (zeros <= kFewZeros) return false;
  const std::string lower = AsciiLower(name);
  if (lower.ends_with(".jpg") || lower.ends_with(".jpeg")) return last_byte != '\xD9';
  return lower.ends_with(".png") && last_byte != '\x82';
}

}  // namespace shardpack
