#include "reader/fill/view_shapes.h"

#include <algorithm>

namespace shardpack {
namespace {

ImageSize RoundedUp(ImageSize size, shardread::Size multiple) {
  return {CeilDiv(size.width, multiple.width) * multiple.width,
          CeilDiv(size.height, multiple.height) * multiple.height};
}

}  // namespace

absl::StatusOr<ViewShapes> ViewShapes::Make(const CheckedRecipe& recipe, const BucketTable* buckets,
                                            std::shared_ptr<const ImageTable> images,
                                            const SizeBounds& bounds) {
  ViewShapes shapes;
  shapes.images_ = std::move(images);
  for (const Sequence& sequence : recipe.sequences) {
    ImageSize& largest = shapes.largest_.emplace_back();
    if (recipe.pad_to_multiple) {
      largest = RoundedUp(sequence.LargestSize(bounds), *recipe.pad_to_multiple);
      if (PixelsOf(largest) <= kMaxImagePixels) continue;
      return InvalidArgument(
          "a padded image could have %d x %d pixels, and the limit is %d in all; resize with a max_side, or "
          "leave out the longest images with a filter",
          largest.width, largest.height, kMaxImagePixels);
    }
    if (!recipe.buckets) {
      ASSIGN_OR_RETURN(largest, sequence.FixedSize());
      continue;
    }
    for (const ImageSize bucket : buckets->shapes) {
      ASSIGN_OR_RETURN(const ImageSize size, sequence.FixedSize(bucket));
      if (PixelsOf(size) > PixelsOf(largest)) largest = size;
    }
  }
  return shapes;
}

std::vector<ImageSize> ViewShapes::For(const CheckedRecipe& recipe, const StepPlan& plan) const {
  std::vector<ImageSize> shapes = largest_;
  std::vector<Operation> unused;
  for (size_t view = 0; view < shapes.size(); ++view) {
    if (recipe.buckets) shapes[view] = *recipe.sequences[view].FixedSize(plan.bucket);
    if (!recipe.pad_to_multiple) continue;
    // The samples are not there yet, but their sizes and seeds decide all that will be drawn.
    ImageSize all{1, 1};
    for (const auto& [draw, seed, slot, window] : plan.rows) {
      const ImageSize image = SizeSeenBy(recipe, (*images_)[draw.source][draw.shard][draw.sample]);
      for (int frame = 0; frame < recipe.frames(); ++frame) {
        const ImageSize size = recipe.Draw(view, image, seed, frame, unused).value_or(all);
        all = {std::max(all.width, size.width), std::max(all.height, size.height)};
      }
    }
    all = RoundedUp(all, *recipe.pad_to_multiple);
    shapes[view] = {std::min(all.width, largest_[view].width), std::min(all.height, largest_[view].height)};
  }
  return shapes;
}

}  // namespace shardpack
