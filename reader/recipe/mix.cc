#include "reader/recipe/mix.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace shardpack {
namespace {

double Positive(Random& random) { return 1 - random.Uniform(); }

double Normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(Positive(random)));
  return radius * std::cos(2 * std::numbers::pi * random.Uniform());
}

// The logarithm of a gamma variate, by Marsaglia and Tsang's method. With a small shape, the variate itself
// would underflow.
double LogGamma(double shape, Random& random) {
  const double boost = shape < 1 ? std::log(Positive(random)) / shape : 0;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3, c = 1 / std::sqrt(9 * d);
  while (true) {
    const double x = Normal(random), root = 1 + c * x, v = root * root * root;
    if (v > 0 && std::log(Positive(random)) < x * x / 2 + d * (1 - v + std::log(v)))
      return std::log(d * v) + boost;
  }
}

double SymmetricBeta(double alpha, Random& random) {
  // Below this every draw is 0 or 1 anyway, and the logarithms would overflow.
  alpha = std::max(alpha, 1e-12);
  const double own = LogGamma(alpha, random), other = LogGamma(alpha, random);
  return 1 / (1 + std::exp(other - own));
}

// Draws one side of CutMix's box about a random centre, clipped to the image. Returns its start and length.
std::pair<int, int> DrawCut(int side, double share, Random& random) {
  const int half = static_cast<int>(side * share) / 2, centre = static_cast<int>(random.Below(side));
  const int start = std::max(centre - half, 0);
  return {start, std::min(centre + half, side) - start};
}

}  // namespace

Mix DrawMix(const shardread::Mixup& mixup, ImageSize image, Random random) {
  const bool blends = mixup.mixup_alpha > 0, cuts = mixup.cutmix_alpha > 0;
  if (random.Uniform() >= mixup.chance || !(blends || cuts)) return {};
  if (!cuts || (blends && random.Uniform() >= mixup.cutmix_chance))
    return {static_cast<float>(SymmetricBeta(mixup.mixup_alpha, random))};
  const double share = std::sqrt(1 - SymmetricBeta(mixup.cutmix_alpha, random));
  const auto [y, height] = DrawCut(image.height, share, random);
  const auto [x, width] = DrawCut(image.width, share, random);
  const double taken = static_cast<double>(width) * height / image.width / image.height;
  return {static_cast<float>(1 - taken), Box{x, y, width, height}};
}

}  // namespace shardpack
