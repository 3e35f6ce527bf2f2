#pragma once

#include <memory>
#include <vector>

#include "common/base/status.h"
#include "reader/plan/random.h"
#include "reader/recipe/operation.h"

namespace shardpack {

inline constexpr int kMaxStepSide = 16384;

// A list of recipe steps, checked and parsed. Copies are cheap, and any thread may call Draw.
class Sequence {
 public:
  // An InvalidArgument names the recipe step and its parameter, or says that the output size is not fixed.
  static absl::StatusOr<Sequence> Make(const std::vector<shardread::Step>& steps);

  ImageSize size() const;  // Of every result.

  // Replaces `operations` with those for one image. Recipe steps within EachFrame draw from `frame`, and the
  // others from `clip`. Returns Unsupported, without naming the sample, if the image would grow past
  // kMaxImagePixels. A Resize followed by a Crop may exceed that limit, so do the two as one, as Canvas does.
  absl::Status Draw(ImageSize image, Random clip, Random frame, std::vector<Operation>& operations) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace shardpack
