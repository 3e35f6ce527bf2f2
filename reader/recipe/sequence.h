#pragma once

#include <memory>
#include <vector>

#include "common/base/status.h"
#include "reader/plan/random.h"
#include "reader/recipe/operation.h"

namespace shardpack {

inline constexpr int kMaxStepSide = 16384;

// A list of steps, checked and parsed. Copies are cheap, and any thread may draw.
class Sequence {
 public:
  // InvalidArgument names the step and its parameter, or says that the steps end in no fixed size.
  static absl::StatusOr<Sequence> Make(const std::vector<shardread::Step>& steps);

  ImageSize size() const;  // Of every result.

  // Replaces `operations` with those for one image. Steps within EachFrame draw from `frame`, and the others
  // from `clip`. Unsupported, with the cause alone, if the image would grow past kMaxImagePixels. A Resize
  // that a Crop follows may pass that limit, and the two must then be carried out as one, as Canvas does.
  absl::Status Draw(ImageSize image, Random clip, Random frame, std::vector<Operation>& operations) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace shardpack
