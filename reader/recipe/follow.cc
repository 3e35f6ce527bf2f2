#include "reader/recipe/follow.h"

#include <algorithm>
#include <cmath>

namespace shardpack {
namespace {

struct Follower {
  void operator()(const op::Crop& crop) {
    Shift(-crop.box.x, -crop.box.y);
    size = {crop.box.width, crop.box.height};
  }

  void operator()(const op::Resize& resize) {
    const auto [width, height] = resize.size;
    region = {region.left * width / size.width, region.top * height / size.height,
              region.right * width / size.width, region.bottom * height / size.height};
    size = resize.size;
  }

  void operator()(op::FlipHorizontally) {
    region = {size.width - region.right, region.top, size.width - region.left, region.bottom};
  }

  void operator()(op::FlipVertically) {
    region = {region.left, size.height - region.bottom, region.right, size.height - region.top};
  }

  void operator()(const op::Pad& pad) {
    Shift(pad.left, pad.top);
    size = {pad.left + size.width + pad.right, pad.top + size.height + pad.bottom};
  }

  // The matrix maps the output to the input, so its inverse is needed.
  void operator()(const op::Warp& warp) {
    const auto [xx, xy, x0, yx, yy, y0] = warp.matrix;
    const double determinant = xx * yy - xy * yx;
    Region bounds{INFINITY, INFINITY, -INFINITY, -INFINITY};
    for (const double x : {region.left - x0, region.right - x0}) {
      for (const double y : {region.top - y0, region.bottom - y0}) {
        const double across = (yy * x - xy * y) / determinant, down = (xx * y - yx * x) / determinant;
        bounds = {std::min(bounds.left, across), std::min(bounds.top, down), std::max(bounds.right, across),
                  std::max(bounds.bottom, down)};
      }
    }
    region = bounds;
  }

  void operator()(const op::Adjust&) {}
  void operator()(const op::Blur&) {}

  void Shift(int right, int down) {
    region = {region.left + right, region.top + down, region.right + right, region.bottom + down};
  }

  // False if nothing is left.
  bool Clip() {
    region = {std::max(region.left, 0.0), std::max(region.top, 0.0),
              std::min<double>(region.right, size.width), std::min<double>(region.bottom, size.height)};
    return !region.is_empty();
  }

  Region region;
  ImageSize size;
};

}  // namespace

Region Follow(Region region, ImageSize image, std::span<const Operation> operations, Edges edges) {
  Follower follower{region, image};
  for (size_t done = 0;; ++done) {
    if (edges == Edges::kClipped && !follower.Clip()) return {};
    if (done == operations.size()) return follower.region;
    std::visit(follower, operations[done]);
  }
}

}  // namespace shardpack
