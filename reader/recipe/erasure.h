#pragma once

#include <cstdint>

namespace shardpack {

// A box of an image whose normalised values are replaced. Of two that overlap, the later one counts.
struct Erasure {
  uint32_t x = 0, y = 0, width = 0, height = 0;
  uint64_t seed = 0;
  bool is_noise = false;  // Fills with standard normal noise instead of 0.
  bool varies = false;    // The noise differs from pixel to pixel.
};

}  // namespace shardpack
