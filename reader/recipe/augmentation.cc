#include "reader/recipe/augmentation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "reader/recipe/affine.h"

namespace shardpack {
namespace {

double DrawSign(Random& random) { return random.Below(2) == 0 ? 1 : -1; }

// One of torch.linspace's floats, which count from the nearer end. Their last bit can decide a whole pixel.
double Spaced(float first, float last, int count, int index) {
  const float step = (last - first) / static_cast<float>(count - 1);
  return index < count / 2 ? std::fma(step, static_cast<float>(index), first)
                           : std::fma(-step, static_cast<float>(count - 1 - index), last);
}

}  // namespace

double Perturbed(double magnitude, double deviation, Random& random) {
  if (!(deviation > 0)) return magnitude;
  const double length = std::sqrt(-2 * std::log(1 - random.Uniform()));
  return magnitude + deviation * length * std::cos(random.Uniform(0, 2 * std::numbers::pi));
}

Operation TimmOperation(const Augmentation& choice, double magnitude, Random& random, ImageSize image) {
  const double level = magnitude / kFullMagnitude, sign = DrawSign(random);
  const auto adjust = [&](double amount) { return op::Adjust{choice.kind, amount}; };
  switch (choice.rule) {
    case Rule::kPlain:
      break;
    case Rule::kFactor:
      return adjust(level * 1.8 + 0.1);
    case Rule::kRisingFactor:
      return adjust(std::max(0.1, 1 + sign * level * 0.9));
    case Rule::kBits:
      return adjust(std::floor(level * 4));
    case Rule::kRisingBits:
      return adjust(4 - std::floor(level * 4));
    case Rule::kOriginalBits:
      return adjust(4 + std::floor(level * 4));
    case Rule::kThreshold:
      return adjust(std::min(256.0, std::floor(level * 256)));
    case Rule::kRisingThreshold:
      return adjust(256 - std::min(256.0, std::floor(level * 256)));
    case Rule::kAddend:
      return adjust(std::min(128.0, std::floor(level * 110)));
    case Rule::kDesaturation:
      return adjust(1 - std::min(1.0, 0.5 + 0.5 * level));
    case Rule::kRadius:
      return adjust(std::min(2.0, 0.1 + 1.9 * level));
    case Rule::kRotate:
      return op::Warp{RotationMatrix(image, sign * level * 30)};
    case Rule::kShearX:
      return op::Warp{{1, sign * level * 0.3, 0, 0, 1, 0}};
    case Rule::kShearY:
      return op::Warp{{1, 0, 0, sign * level * 0.3, 1, 0}};
    case Rule::kTranslateX:
      return op::Warp{{1, 0, sign * level * 0.45 * image.width, 0, 1, 0}};
    case Rule::kTranslateY:
      return op::Warp{{1, 0, 0, 0, 1, sign * level * 0.45 * image.height}};
  }
  return adjust(0);
}

Operation TorchvisionOperation(const Augmentation& choice, const MagnitudeBins& bins, int bin, Random& random,
                               ImageSize image) {
  const auto up_to = [&](double most) { return DrawSign(random) * Spaced(0, most, bins.count, bin); };
  switch (choice.rule) {
    case Rule::kFactor:
      return op::Adjust{choice.kind, 1 + up_to(bins.factor)};
    case Rule::kBits:
      return op::Adjust{choice.kind, 8 - std::nearbyint(bin * bins.lost_bits / (bins.count - 1))};
    case Rule::kThreshold:
      return op::Adjust{choice.kind, std::ceil(Spaced(255, 0, bins.count, bin))};
    case Rule::kRotate:
      return op::Warp{RotationMatrix(image, up_to(bins.degrees))};
    case Rule::kShearX:
      return op::Warp{{1, up_to(bins.shear), 0, 0, 1, 0}};
    case Rule::kShearY:
      return op::Warp{{1, 0, 0, up_to(bins.shear), 1, 0}};
    case Rule::kTranslateX:
      return op::Warp{{1, 0, std::trunc(up_to(bins.shift_x)), 0, 1, 0}};
    case Rule::kTranslateY:
      return op::Warp{{1, 0, 0, 0, 1, std::trunc(up_to(bins.shift_y))}};
    default:
      return op::Adjust{choice.kind};
  }
}

}  // namespace shardpack
