// The tree of recipe steps, after their parameters have been checked.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "common/base/status.h"
#include "reader/recipe/auto_augment.h"
#include "reader/recipe/rand_augment.h"
#include "reader/recipe/sequence.h"

namespace shardread {

struct StepAccess {
  using Held = Step::Held;
  static const Held& Of(const Step& step) { return step.held_; }
};

}  // namespace shardread

namespace shardpack {

template <typename Visitor>
auto VisitStep(const shardread::Step& step, const Visitor& visitor) {
  return std::visit(visitor, shardread::StepAccess::Of(step));
}

const char* StepName(const shardread::Step& step);

struct Node {
  shardread::Step step;  // Its nested recipe steps have been moved to `children`.
  std::vector<Node> children;
  RandAugmentPolicy policy;  // Of a RandAugment step.
  AutoAugmentPolicy auto_policy;
};

inline ImageSize SizeOf(shardread::Size size) { return {size.width, size.height}; }

// Python's round: halves go to the even neighbour.
inline int Round(double value) { return static_cast<int>(std::nearbyint(std::min(value, 2e9))); }

Filter DrawFilter(shardread::Interpolation interpolation, Random& random);

// A computed side is clamped to this, so that it fits an int. An image that long is then refused.
inline constexpr int kEndlessSide = 1 << 30;

// What steps::Resize makes of an image.
ImageSize WithShortSide(ImageSize image, int short_side);

}  // namespace shardpack
