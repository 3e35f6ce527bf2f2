#include "common/image/orient.h"

#include <cstring>
#include <utility>

namespace shardpack {

ImageSize OrientedSize(ImageSize stored, int orientation) {
  return Transposes(orientation) ? ImageSize{stored.height, stored.width} : stored;
}

Box StoredBox(const Box& oriented, ImageSize stored, int orientation) {
  Box box = oriented;
  if (Transposes(orientation)) box = {oriented.y, oriented.x, oriented.height, oriented.width};
  if (MirrorsX(orientation)) box.x = stored.width - box.x - box.width;
  if (MirrorsY(orientation)) box.y = stored.height - box.y - box.height;
  return box;
}

void OrientStrip(const RgbView& strip, int top, int orientation, RgbBuffer& upright) {
  const RgbView whole = upright.view();
  const ImageSize stored = OrientedSize({whole.width, whole.height}, orientation);
  int x = MirrorsX(orientation) ? stored.width - 1 : 0,
      y = MirrorsY(orientation) ? stored.height - 1 - top : top;
  if (Transposes(orientation)) std::swap(x, y);
  uint8_t* const origin = upright.row(y) + size_t{3} * x;
  const ptrdiff_t pixel = 3, row = whole.stride;
  const ptrdiff_t right = (Transposes(orientation) ? row : pixel) * (MirrorsX(orientation) ? -1 : 1),
                  down = (Transposes(orientation) ? pixel : row) * (MirrorsY(orientation) ? -1 : 1);
  // A few rows at a time, so that a transposed image is written in pieces that stay in the cache.
  constexpr int kRowsAtOnce = 8;
  for (int first = 0; first < strip.height; first += kRowsAtOnce) {
    const int rows = std::min(kRowsAtOnce, strip.height - first);
    for (int column = 0; column < strip.width; ++column) {
      const uint8_t* from = strip.row(first) + pixel * column;
      uint8_t* to = origin + first * down + column * right;
      for (int i = 0; i < rows; ++i, from += strip.stride, to += down) std::memcpy(to, from, 3);
    }
  }
}

RgbView Orient(const RgbView& stored, int orientation, RgbBuffer& buffer) {
  const ImageSize size = OrientedSize({stored.width, stored.height}, orientation);
  buffer.Reset(size.width, size.height);
  OrientStrip(stored, 0, orientation, buffer);
  return buffer.view();
}

}  // namespace shardpack
