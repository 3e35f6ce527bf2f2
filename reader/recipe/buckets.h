// Which aspect bucket an image goes to, and how it is fitted to that.
#pragma once

#include <optional>
#include <vector>

#include "common/base/status.h"
#include "reader/plan/random.h"
#include "reader/recipe/operation.h"
#include "shardread/recipe.h"

namespace shardpack {

class BucketShapes {
 public:
  static absl::StatusOr<BucketShapes> Make(const shardread::Bucketing& settings);

  // Nothing if every bucket would enlarge the image, and that is not allowed.
  std::optional<ImageSize> For(ImageSize image) const;
  // Equal for two settings if they give every image the same bucket.
  uint64_t Fingerprint() const;

 private:
  std::vector<ImageSize> listed_;
  bool upscale_ = true;
  // Without upscaling, a small image gets a shape of its own in these steps. 0 if it does not.
  int step_ = 0;
};

// The share of an image's area that is lost when it covers a bucket.
double CroppedShare(ImageSize image, ImageSize bucket);

// Scales an image to cover the bucket, and crops and flips it. Unsupported if it is far too long for that.
absl::StatusOr<std::vector<Operation>> DrawCover(const shardread::Bucketing& settings, ImageSize image,
                                                 ImageSize bucket, Random random);

}  // namespace shardpack
