#pragma once

#include <vector>

#include "reader/recipe/buckets.h"
#include "reader/recipe/sequence.h"
#include "shardread/recipe.h"

namespace shardpack {

absl::Status CheckNormalization(const std::array<float, 3>& mean, const std::array<float, 3>& std);

// A recipe that is known to work, with its defaults filled in.
struct CheckedRecipe : shardread::Recipe {
  // `classes` is how many classes the reader has.
  static absl::StatusOr<CheckedRecipe> Make(const shardread::Recipe& recipe, size_t classes);

  bool decodes() const { return !views.empty(); }
  int frames() const { return clip ? clip->frames : 1; }
  // The smallest short side that stored images need if this recipe is not usually to enlarge them.
  int NeededShortSide() const;
  // Equal for two recipes if they give every image the same bucket, and 0 without buckets.
  uint64_t BucketFingerprint() const;

  // Adds a view's operations for the delivery with this seed. See Sequence::Draw.
  absl::StatusOr<ImageSize> Draw(uint64_t view, ImageSize image, uint64_t seed, uint64_t frame,
                                 std::vector<Operation>& operations) const {
    return sequences[view].Draw(image, Random(Purpose::kView, {seed, view}),
                                Random(Purpose::kFrame, {seed, view, frame}), operations);
  }

  std::vector<Sequence> sequences;  // One for each view.
  std::optional<BucketShapes> bucket_shapes;
};

}  // namespace shardpack
