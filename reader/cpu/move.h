// Operations that copy pixels without blending them. `out` has the result's size and is not `in`.
#pragma once

#include <array>
#include <cstdlib>

#include "reader/cpu/raster.h"
#include "reader/recipe/operation.h"

namespace shardpack {

// The place in a line that its endless mirroring shows at `position`. The end pixels are not doubled.
inline int Reflect(int position, int length) {
  if (length == 1) return 0;
  const int period = 2 * (length - 1), phase = std::abs(position) % period;
  return phase < length ? phase : period - phase;
}

// The pixel that stands for all beyond a raster's edges. Only as many bytes count as a pixel has.
using FillBytes = std::array<uint8_t, 4>;
inline FillBytes ColorOf(const shardread::Fill& fill) {
  return {fill.color[0], fill.color[1], fill.color[2]};
}

void CropRaster(const Raster& in, const Box& box, const Raster& out);
void PadRaster(const Raster& in, const op::Pad& pad, FillBytes fill, const Raster& out);
void FlipColumns(const Raster& in, const Raster& out);
void FlipRows(const Raster& in, const Raster& out);

// Pillow's NEAREST.
void ResizeMask(const Raster& in, const Resizing& resizing, KernelBuffer<int32_t>& workspace,
                const Raster& out);
void WarpNearest(const Raster& in, const std::array<double, 6>& matrix, FillBytes fill,
                 KernelBuffer<int32_t>& workspace, const Raster& out);

// Sets `count` pixels of this many channels.
void FillPixels(FillBytes fill, int channels, size_t count, uint8_t* out);

}  // namespace shardpack
