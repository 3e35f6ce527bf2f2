#include "common/image/orient.h"

#include <cstring>
#include <utility>

namespace shardpack {
namespace {

// An orientation mirrors the stored image along either axis, and then may transpose it.
bool MirrorsX(int orientation) {
  return orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
}
bool MirrorsY(int orientation) {
  return orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
}
bool Transposes(int orientation) { return orientation >= 5 && orientation <= 8; }

}  // namespace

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

RgbView Orient(const RgbView& stored, int orientation, RgbBuffer& buffer) {
  const ImageSize size = OrientedSize({stored.width, stored.height}, orientation);
  buffer.Reset(size.width, size.height);

  const Box corner = StoredBox({0, 0, 1, 1}, {stored.width, stored.height}, orientation);
  const uint8_t* origin = stored.Crop(corner).pixels;
  ptrdiff_t right = MirrorsX(orientation) ? -3 : 3;
  ptrdiff_t down = static_cast<ptrdiff_t>(stored.stride) * (MirrorsY(orientation) ? -1 : 1);
  if (Transposes(orientation)) std::swap(right, down);

  for (int y = 0; y < size.height; ++y) {
    uint8_t* row = buffer.row(y);
    for (int x = 0; x < size.width; ++x) std::memcpy(row + 3 * x, origin + y * down + x * right, 3);
  }
  return buffer.view();
}

}  // namespace shardpack
