// Where a part of an image ends up after its operations.
#pragma once

#include <span>

#include "reader/recipe/operation.h"

namespace shardpack {

// In pixels, where the image reaches from 0 to its width and height.
struct Region {
  static Region Whole(ImageSize image) { return {0, 0, 1.0 * image.width, 1.0 * image.height}; }

  double width() const { return right - left; }
  double height() const { return bottom - top; }
  bool is_empty() const { return !(right > left && bottom > top); }

  double left = 0, top = 0, right = 0, bottom = 0;
};

// With kClipped the region is cut to the image at every stage, as torchvision cuts a box. Once it is empty it
// stays so. A warp gives the bounds of the warped corners.
enum class Edges { kClipped, kOpen };
Region Follow(Region region, ImageSize image, std::span<const Operation> operations, Edges edges);

}  // namespace shardpack
