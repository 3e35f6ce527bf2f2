#include "reader/decode/geometry.h"

#include <algorithm>
#include <cmath>

namespace shardpack {
namespace {

// Python's round: halves go to the even neighbour.
int Round(double value) { return static_cast<int>(std::nearbyint(std::min(value, 2e9))); }

}  // namespace

Box RandomResizedCrop(int width, int height, const shardread::Recipe& recipe, Random& random) {
  const auto [narrowest, widest] = recipe.ratio;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area =
        static_cast<double>(width) * height * random.Uniform(recipe.scale[0], recipe.scale[1]);
    const double ratio = std::exp(random.Uniform(std::log(narrowest), std::log(widest)));
    Box box{.width = Round(std::sqrt(area * ratio)), .height = Round(std::sqrt(area / ratio))};
    if (box.width < 1 || box.width > width || box.height < 1 || box.height > height) continue;
    box.y = random.Below(height - box.height + 1);
    box.x = random.Below(width - box.width + 1);
    return box;
  }
  Box box{.width = width, .height = height};
  const double ratio = static_cast<double>(width) / height;
  if (ratio < narrowest) box.height = std::max(1, Round(width / narrowest));
  if (ratio > widest) box.width = std::max(1, Round(height * widest));
  box.x = (width - box.width) / 2;
  box.y = (height - box.height) / 2;
  return box;
}

Resizing ResizeAndCenterCrop(int width, int height, int short_side, int size) {
  const int long_side =
      std::min<int64_t>(int64_t{short_side} * std::max(width, height) / std::min(width, height), 1 << 30);
  Resizing resizing{.width = width <= height ? short_side : long_side,
                    .height = width <= height ? long_side : short_side};
  resizing.window = {Round((resizing.width - size) / 2.0), Round((resizing.height - size) / 2.0), size, size};
  return resizing;
}

int EvalShortSide(const shardread::Recipe& recipe) {
  return recipe.resize != 0 ? recipe.resize : recipe.size * 8 / 7;
}

}  // namespace shardpack
