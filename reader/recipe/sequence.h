#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "common/base/status.h"
#include "reader/plan/random.h"
#include "reader/recipe/operation.h"

namespace shardpack {

inline constexpr int kMaxStepSide = 16384;

// Upper bounds on the sides and proportions of a set of images.
struct SizeBounds {
  static SizeBounds Of(ImageSize image) {
    const double width = image.width, height = image.height;
    return {width, height, width / height, height / width};
  }

  SizeBounds With(const SizeBounds& other) const {
    return {std::max(width, other.width), std::max(height, other.height), std::max(wideness, other.wideness),
            std::max(tallness, other.tallness)};
  }

  double width = 0, height = 0;
  double wideness = 0, tallness = 0;  // The width over the height, and the height over the width.
};

struct Node;

// A list of recipe steps, checked and parsed. Copies are cheap, and any thread may call Draw.
class Sequence {
 public:
  // An InvalidArgument names the recipe step and its parameter.
  static absl::StatusOr<Sequence> Make(const std::vector<shardread::Step>& steps);

  // The size of every result, from an image of this size or else of any. It is an error if the size can vary.
  absl::StatusOr<ImageSize> FixedSize(std::optional<ImageSize> image = std::nullopt) const;
  // The largest width and the largest height that a result can have.
  ImageSize LargestSize(const SizeBounds& images) const;

  // Adds the operations for one image, and returns the size after them. Recipe steps within EachFrame draw
  // from `frame`, and the others from `clip`. Returns Unsupported, without naming the sample, if the image
  // would grow past kMaxImagePixels. A Resize followed by a Crop may exceed that limit, so do the two as one,
  // as Canvas does.
  absl::StatusOr<ImageSize> Draw(ImageSize image, Random clip, Random frame,
                                 std::vector<Operation>& operations) const;

 private:
  std::shared_ptr<const std::vector<Node>> nodes_;
};

}  // namespace shardpack
