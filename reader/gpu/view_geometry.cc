#include "reader/gpu/view_geometry.h"

#include "reader/recipe/node.h"

namespace shardpack {
namespace {

template <typename... Kinds>
bool IsOneOf(const shardread::Step& step) {
  return (step.get_if<Kinds>() || ...);
}

}  // namespace

std::optional<ViewGeometry> ViewGeometry::Of(ImageSize image, std::span<const Operation> operations) {
  ViewGeometry view;
  PixelRun &x = view.across.window, &y = view.down.window;
  x.count = image.width;
  y.count = image.height;
  bool resized = false;
  const auto resize_to = [&](ImageSize size) {
    view.across = {x, size.width, {0, size.width}};
    view.down = {y, size.height, {0, size.height}};
    resized = true;
  };
  for (const Operation& operation : operations) {
    if (const auto* crop = std::get_if<op::Crop>(&operation)) {
      x.Crop(crop->box.x, crop->box.width);
      y.Crop(crop->box.y, crop->box.height);
    } else if (std::holds_alternative<op::FlipHorizontally>(operation)) {
      x.reversed = !x.reversed;
    } else if (std::holds_alternative<op::FlipVertically>(operation)) {
      y.reversed = !y.reversed;
    } else {
      const auto* resize = std::get_if<op::Resize>(&operation);
      if (!resize || resized || ResizesVerticallyFirst({x.count, y.count}, resize->size.height))
        return std::nullopt;
      resize_to(resize->size);
      view.filter = resize->filter;
    }
  }
  if (!resized) resize_to({x.count, y.count});  // Which copies.
  return view;
}

std::optional<std::string> BeyondTheGpu(const shardread::Recipe& recipe) {
  using namespace shardread::steps;
  if (recipe.clip) return "clips";
  if (recipe.masks) return "masks";
  if (recipe.pad_to_multiple) return "padding";
  for (const shardread::View& view : recipe.views) {
    int resizes = recipe.buckets ? 1 : 0;
    for (const shardread::Step& step : view.steps) {
      if (IsOneOf<RandomResizedCrop, Resize, ResizeTo>(step)) {
        if (++resizes > 1) return "two resizes in one view";
      } else if (!IsOneOf<CenterCrop, RandomCrop, RandomHorizontalFlip, RandomVerticalFlip>(step)) {
        return StepName(step);
      } else if (IsOneOf<RandomCrop>(step) && step.get_if<RandomCrop>()->padding > 0) {
        return "RandomCrop with padding";
      }
    }
  }
  return recipe.mixup ? std::optional("Mixup") : std::nullopt;
}

}  // namespace shardpack
