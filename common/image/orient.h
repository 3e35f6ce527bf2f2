// EXIF orientations, 1 to 8: how the stored pixels must be turned and mirrored to stand upright.
#pragma once

#include "common/image/image.h"
#include "common/image/rgb_buffer.h"

namespace shardpack {

// An orientation mirrors the stored image along either axis, and then may transpose it.
inline bool MirrorsX(int orientation) {
  return orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
}
inline bool MirrorsY(int orientation) {
  return orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
}
inline bool Transposes(int orientation) { return orientation >= 5 && orientation <= 8; }

// The one that turns the upright image back. Only the two quarter turns are not their own inverses.
inline int InverseOrientation(int orientation) {
  return orientation == 6 ? 8 : orientation == 8 ? 6 : orientation;
}

ImageSize OrientedSize(ImageSize stored, int orientation);

// The box of the stored image that, once oriented, is the box `oriented` of the upright image.
Box StoredBox(const Box& oriented, ImageSize stored, int orientation);

// Copies a strip, which starts at row `top` of the stored image, to its place in `upright`. That has the size
// of the upright image.
void OrientStrip(const RgbView& strip, int top, int orientation, RgbBuffer& upright);

// Copies the pixels upright into `buffer`, which must not be the one that holds them.
RgbView Orient(const RgbView& stored, int orientation, RgbBuffer& buffer);

}  // namespace shardpack
