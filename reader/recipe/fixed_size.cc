// Sequence::FixedSize, which follows the sizes that an image can have from step to step.
#include <algorithm>
#include <span>

#include "reader/recipe/node.h"

namespace shardpack {
namespace {

namespace steps = shardread::steps;

// The sizes that an image may have after some recipe steps. An empty list means any size.
using Sizes = std::vector<ImageSize>;

Sizes Either(Sizes some, const Sizes& others) {
  if (some.empty() || others.empty()) return {};
  for (const ImageSize size : others) {
    if (std::find(some.begin(), some.end(), size) == some.end()) some.push_back(size);
  }
  // Give up on a long list, since each RandomChoice or RandomApply could double it.
  constexpr size_t kMostSizes = 256;
  if (some.size() > kMostSizes) some.clear();
  return some;
}

Sizes After(std::span<const Node> nodes, Sizes sizes);

template <typename Step>
Sizes After(const Step& step, const Node& /*node*/, const Sizes& sizes) {
  if constexpr (requires { step.size; }) {
    return {SizeOf(step.size)};
  } else {
    return sizes;
  }
}

Sizes After(const steps::Resize& step, const Node& /*node*/, const Sizes& sizes) {
  Sizes resized;
  for (const ImageSize size : sizes) {
    const Sizes one = {WithShortSide(size, step.short_side)};
    resized = Either(resized.empty() ? one : resized, one);
  }
  return resized;
}

Sizes After(const steps::RandomResize& /*step*/, const Node& /*node*/, const Sizes& /*sizes*/) { return {}; }
Sizes After(const steps::RandomSizeCrop& /*step*/, const Node& /*node*/, const Sizes& /*sizes*/) {
  return {};
}

Sizes After(const steps::RandomApply& step, const Node& node, const Sizes& sizes) {
  if (step.chance == 0) return sizes;
  Sizes applied = After(node.children, sizes);
  if (step.chance == 1) return applied;
  return Either(std::move(applied), sizes);
}

Sizes After(const steps::RandomChoice& /*step*/, const Node& node, const Sizes& sizes) {
  const std::span<const Node> choices = node.children;
  Sizes all = After(choices.first(1), sizes);
  for (size_t i = 1; i < choices.size(); ++i)
    all = Either(std::move(all), After(choices.subspan(i, 1), sizes));
  return all;
}

Sizes After(const steps::EachFrame& /*step*/, const Node& node, const Sizes& sizes) {
  return After(node.children, sizes);
}

Sizes After(std::span<const Node> nodes, Sizes sizes) {
  for (const Node& node : nodes) {
    sizes = VisitStep(node.step, [&](const auto& held) { return After(held, node, sizes); });
  }
  return sizes;
}

}  // namespace

ImageSize WithShortSide(ImageSize image, int short_side) {
  const auto [shorter, longer] = std::minmax(image.width, image.height);
  const int long_side = std::min<int64_t>(int64_t{short_side} * longer / shorter, kEndlessSide);
  return image.width <= image.height ? ImageSize{short_side, long_side} : ImageSize{long_side, short_side};
}

absl::StatusOr<ImageSize> Sequence::FixedSize(std::optional<ImageSize> image) const {
  const Sizes sizes = After(*nodes_, image ? Sizes{*image} : Sizes());
  if (sizes.size() != 1) {
    return InvalidArgument(
        "the steps end in no fixed size, which a batch needs; add RandomResizedCrop, ResizeTo, CenterCrop or "
        "RandomCrop after the last step that leaves the size open, or set the recipe's pad_to_multiple");
  }
  const ImageSize size = sizes[0];
  if (std::max(size.width, size.height) > kMaxStepSide) {
    return InvalidArgument(
        "Resize leaves a size of (%d, %d); lower its short side, so that neither is over %d", size.height,
        size.width, kMaxStepSide);
  }
  return size;
}

}  // namespace shardpack
