// The height and width of each view's tensor, which buckets and padding change from batch to batch.
#pragma once

#include <memory>
#include <vector>

#include "common/image/orient.h"
#include "reader/fill/step_plan.h"
#include "reader/recipe/checked_recipe.h"

namespace shardpack {

// What the indexes say of the main images, by source, shard and sample.
using ImageTable = std::vector<std::vector<std::vector<ImageFacts>>>;

// As a recipe sees it. A sample without an image counts as one pixel.
inline ImageSize SizeSeenBy(const shardread::Recipe& recipe, const ImageFacts& image) {
  const auto side = [](uint32_t pixels) { return std::clamp<int64_t>(pixels, 1, kMaxImagePixels); };
  return OrientedSize({static_cast<int>(side(image.width)), static_cast<int>(side(image.height))},
                      recipe.apply_exif ? image.orientation : 1);
}

class ViewShapes {
 public:
  // `buckets` is needed for a recipe with buckets, and `images` for one with padding. `bounds` are
  // those of the selected images.
  static absl::StatusOr<ViewShapes> Make(const CheckedRecipe& recipe, const BucketTable* buckets,
                                         std::shared_ptr<const ImageTable> images, const SizeBounds& bounds);

  // No batch has more pixels in this view.
  ImageSize largest(int view) const { return largest_[view]; }
  std::vector<ImageSize> For(const CheckedRecipe& recipe, const StepPlan& plan) const;

 private:
  std::vector<ImageSize> largest_;
  std::shared_ptr<const ImageTable> images_;
};

}  // namespace shardpack
