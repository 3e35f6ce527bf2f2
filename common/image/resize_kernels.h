// The two passes of a resize, on the best vector unit that the processor has.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "common/image/resize_weights.h"

namespace shardpack {

// The horizontal pass makes this many pixels at a time.
inline constexpr int kPixelGroup = 4;
// It is fastest when it gets this many rows at once.
inline constexpr int kRowGroup = 4;
// Rows that the passes hand to each other need this many bytes after their last pixel.
inline constexpr size_t kRowSlack = 64;

// One row of the horizontal pass.
struct RowJob {
  const uint8_t* source;  // Followed by kRowSlack readable bytes.
  uint8_t* out;           // Followed by kRowSlack writable bytes.
};

// Resizes RGB rows. `weights` must come from PackUniform with kPixelGroup.
void ResizeRows(const AxisWeights& weights, std::span<const RowJob> rows);

// Writes exactly `bytes` bytes: the sum of `taps` rows under one output's packed weights.
void BlendRows(const uint8_t* const* rows, const int32_t* weights, int taps, size_t bytes, uint8_t* out);

}  // namespace shardpack
