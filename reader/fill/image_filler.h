#pragma once

#include "reader/fill/filler.h"

namespace shardpack {

// Adds each view's images and masks. It draws their frames, operations and erasures into jobs for the
// renderer, and touches no pixel itself.
class ImageFiller final : public Filler {
 public:
  explicit ImageFiller(const FillSpec& spec) : spec_(spec), recipe_(spec.recipe) {}

  std::vector<TensorSpec> Tensors(int rows) const override;
  void Start(const StepPlan& plan, BatchData& batch) const override;
  void Fill(FillTask& task) const override;

 private:
  absl::Status DrawRow(const Row& row, FillTask& task) const;
  // `frame` is the picture's position in its row.
  absl::Status DrawPicture(const Row& row, const Picture& picture, int frame, FillTask& task) const;

  const FillSpec& spec_;
  const CheckedRecipe& recipe_;
};

}  // namespace shardpack
