// Turns a scan's bytes into a plain stream of bits.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace shardpack {

struct Unstuffed {
  size_t read = 0, written = 0;
};

// Copies entropy-coded bytes without the zero that follows each 0xFF, up to a marker or the end.
// `stuffing`, if set, gets the number of bytes written before each zero. `out` must hold stuffed.size().
Unstuffed Unstuff(std::string_view stuffed, uint8_t* out, std::vector<uint32_t>* stuffing = nullptr);

struct SegmentBytes {
  std::string_view stuffed;
  int bit = 0;                        // Where the segment starts in the first byte.
  std::span<const uint8_t> paddings;  // The unused bits before each restart marker within it.

  // Leaves out the stuffing, those markers and their padding. It writes at most `room` bytes.
  void CopyTo(uint8_t* out, size_t room) const;
};

}  // namespace shardpack
