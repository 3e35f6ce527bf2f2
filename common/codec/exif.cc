#include "common/codec/exif.h"

#include <cstdint>

namespace shardpack {

int ExifOrientation(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x0112, kLongType = 4;
  constexpr uint64_t kEntryBytes = 12;

  if (exif.starts_with(kExifPrefix)) exif.remove_prefix(kExifPrefix.size());
  const bool big_endian = exif.starts_with("MM");
  if (!big_endian && !exif.starts_with("II")) return 1;
  const auto number = [&](uint64_t at, int bytes) {
    uint32_t value = 0;
    if (at + bytes > exif.size()) return value;
    for (int i = 0; i < bytes; ++i) {
      value = value << 8 | static_cast<uint8_t>(exif[at + (big_endian ? i : bytes - 1 - i)]);
    }
    return value;
  };

  const uint64_t directory = number(4, 4);
  uint64_t entry = directory + 2;
  for (uint32_t left = number(directory, 2); left > 0 && entry < exif.size(); --left, entry += kEntryBytes) {
    if (number(entry, 2) != kOrientationTag) continue;
    const uint32_t orientation = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return orientation >= 1 && orientation <= 8 ? static_cast<int>(orientation) : 1;
  }
  return 1;
}

}  // namespace shardpack
