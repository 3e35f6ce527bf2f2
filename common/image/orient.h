// EXIF orientations, 1 to 8: how the stored pixels must be turned and mirrored to stand upright.
#pragma once

#include "common/image/image.h"
#include "common/image/rgb_buffer.h"

namespace shardpack {

ImageSize OrientedSize(ImageSize stored, int orientation);

// The box of the stored image that, once oriented, is the box `oriented` of the upright image.
Box StoredBox(const Box& oriented, ImageSize stored, int orientation);

// Copies a strip, which starts at row `top` of the stored image, to its place in `upright`. That has the size
// of the upright image.
void OrientStrip(const RgbView& strip, int top, int orientation, RgbBuffer& upright);

// Copies the pixels upright into `buffer`, which must not be the one that holds them.
RgbView Orient(const RgbView& stored, int orientation, RgbBuffer& buffer);

}  // namespace shardpack
