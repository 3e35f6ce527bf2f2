#pragma once

#include <cstdint>
#include <string_view>

namespace shardpack {

// The number in up to four bytes, most significant first.
inline uint32_t BigEndian(std::string_view bytes) {
  uint32_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

}  // namespace shardpack
