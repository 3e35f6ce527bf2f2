// Sequence::LargestSize, which follows bounds on the sizes from step to step.
#include <algorithm>
#include <cmath>
#include <span>

#include "reader/recipe/node.h"

namespace shardpack {
namespace {

namespace steps = shardread::steps;

SizeBounds Bound(std::span<const Node> nodes, SizeBounds bounds);

template <typename Step>
SizeBounds Bound(const Step& step, const Node& node, SizeBounds bounds) {
  if constexpr (requires { step.size; }) {
    return SizeBounds::Of(SizeOf(step.size));
  } else {
    return Bound(node.children, bounds);
  }
}

SizeBounds Resized(SizeBounds bounds, double short_side, double long_side) {
  bounds.width = std::min(long_side, std::ceil(short_side * std::max(1.0, bounds.wideness)));
  bounds.height = std::min(long_side, std::ceil(short_side * std::max(1.0, bounds.tallness)));
  return bounds;
}

SizeBounds Bound(const steps::Resize& step, const Node& /*node*/, SizeBounds bounds) {
  return Resized(bounds, step.short_side, INFINITY);
}

SizeBounds Bound(const steps::RandomResize& step, const Node& /*node*/, SizeBounds bounds) {
  const double short_side = std::ceil(std::ranges::max(step.short_sides) * step.scale.most);
  double long_side = step.max_side > 0 ? std::ceil(step.max_side * step.scale.most) : INFINITY;
  // These round the short side first, by up to half a pixel, and the long side may follow it.
  if (step.rounding != steps::RandomResize::Rounding::kNearest)
    long_side += std::ceil(std::max(bounds.wideness, bounds.tallness));
  // Rounding both sides to whole pixels changes the proportions, the more so the smaller the result is.
  const double aspect = std::max(bounds.wideness, bounds.tallness);
  const double least = std::min<double>(std::ranges::min(step.short_sides),
                                        step.max_side > 0 ? step.max_side / aspect : INFINITY);
  const double slack = 1 + 2 / std::max(1.0, least * step.scale.least);
  bounds = Resized(bounds, short_side, long_side);
  bounds.wideness *= slack;
  bounds.tallness *= slack;
  return bounds;
}

SizeBounds Bound(const steps::RandomSizeCrop& step, const Node& /*node*/, SizeBounds bounds) {
  return {std::min<double>(bounds.width, step.max_size.width),
          std::min<double>(bounds.height, step.max_size.height),
          std::max(bounds.wideness, 1.0 * step.max_size.width / step.min_size.height),
          std::max(bounds.tallness, 1.0 * step.max_size.height / step.min_size.width)};
}

SizeBounds Bound(const steps::RandomApply& step, const Node& node, SizeBounds bounds) {
  const SizeBounds applied = Bound(node.children, bounds);
  return step.chance == 1 ? applied : applied.With(bounds);
}

SizeBounds Bound(const steps::RandomChoice& /*step*/, const Node& node, SizeBounds bounds) {
  SizeBounds all;
  for (const Node& choice : node.children) all = all.With(Bound({&choice, 1}, bounds));
  return all;
}

SizeBounds Bound(std::span<const Node> nodes, SizeBounds bounds) {
  for (const Node& node : nodes)
    bounds = VisitStep(node.step, [&](const auto& held) { return Bound(held, node, bounds); });
  return bounds;
}

}  // namespace

ImageSize Sequence::LargestSize(const SizeBounds& images) const {
  const SizeBounds bounds = Bound(*nodes_, images);
  return {static_cast<int>(std::min<double>(bounds.width, kEndlessSide)),
          static_cast<int>(std::min<double>(bounds.height, kEndlessSide))};
}

}  // namespace shardpack
