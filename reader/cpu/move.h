// Operations that copy pixels without blending them. `out` has the result's size and is not `in`.
#pragma once

#include "reader/cpu/raster.h"
#include "reader/recipe/operation.h"

namespace shardpack {

void CropRaster(const Raster& in, const Box& box, const Raster& out);
void PadRaster(const Raster& in, const op::Pad& pad, const Raster& out);
void FlipColumns(const Raster& in, const Raster& out);
void FlipRows(const Raster& in, const Raster& out);

// Pillow's NEAREST, for masks.
void ResizeMask(const Raster& in, const Resizing& resizing, KernelBuffer<int32_t>& workspace,
                const Raster& out);
void WarpMask(const Raster& in, const op::Warp& warp, KernelBuffer<int32_t>& workspace, const Raster& out);

// Sets `count` pixels of this many channels.
void FillPixels(const shardread::Fill& fill, int channels, size_t count, uint8_t* out);

}  // namespace shardpack
