// The operations that compute new colours, vectorised. Every processor gives the same bytes.
#pragma once

#include "reader/cpu/raster.h"
#include "reader/recipe/operation.h"

namespace shardpack {

struct KernelMemory {
  KernelBuffer<uint8_t> bytes;
  KernelBuffer<int32_t> integers;
  KernelBuffer<float> floats;
};

// Both change an RGB image in place.
void AdjustImage(const op::Adjust& adjust, const Raster& image, KernelMemory& memory);
void WarpImage(const op::Warp& warp, const Raster& image, KernelMemory& memory);

void BlurImage(const op::Blur& blur, const Raster& in, const Raster& out, KernelMemory& memory);

}  // namespace shardpack
