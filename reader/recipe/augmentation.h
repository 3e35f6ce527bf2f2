// The changes that RandAugment, AutoAugment and TrivialAugmentWide choose among, and what a magnitude means.
#pragma once

#include "reader/plan/random.h"
#include "reader/recipe/operation.h"

namespace shardpack {

// How a magnitude becomes an operation. The rising ones change the image more as it grows.
enum class Rule {
  kPlain,
  kFactor,
  kRisingFactor,
  kBits,
  kRisingBits,
  kOriginalBits,
  kThreshold,
  kRisingThreshold,
  kAddend,
  kDesaturation,
  kRadius,
  kRotate,
  kShearX,
  kShearY,
  kTranslateX,
  kTranslateY,
};

struct Augmentation {
  Rule rule;
  op::Adjust::Kind kind = {};  // Unless the rule makes a warp.
  int weight = 1;
};

inline constexpr double kFullMagnitude = 10;  // In timm.

// Adds normal noise.
double Perturbed(double magnitude, double deviation, Random& random);

// torchvision's magnitudes are evenly spaced, from no change up to these.
struct MagnitudeBins {
  int count;
  double shear, shift_x, shift_y, degrees, factor, lost_bits;
};

// Both draw the direction. The caller sets a warp's filter and fill.
Operation TimmOperation(const Augmentation& choice, double magnitude, Random& random, ImageSize image);
Operation TorchvisionOperation(const Augmentation& choice, const MagnitudeBins& bins, int bin, Random& random,
                               ImageSize image);

}  // namespace shardpack
