#pragma once

#include "reader/fill/filler.h"

namespace shardpack {

// Adds the images and masks: those of the outputs, or else each view's. It draws their frames, operations and
// erasures into jobs for the renderer, and decodes no pixel itself.
class ImageFiller final : public Filler {
 public:
  explicit ImageFiller(const FillSpec& spec);

  std::vector<TensorSpec> Tensors(int rows) const override;
  void Start(const StepPlan& plan, BatchData& batch) const override;
  void Fill(FillTask& task) const override;

 private:
  // The outputs that one decode serves.
  using Group = std::vector<CheckedOutput>;

  TensorSpec SpecFor(const CheckedOutput& output, int rows, ImageSize size) const;
  absl::Status DrawRow(Row& row, FillTask& task) const;
  // `frame` is the picture's position in its row.
  absl::Status DrawFrame(Row& row, const Picture* picture, int frame, FillTask& task) const;
  absl::Status DrawViews(Row& row, int frame, BatchData& batch) const;
  absl::Status FillMissing(const Group& group, Row& row, int image, BatchData& batch) const;
  ViewJob ViewFor(const CheckedOutput& output, ViewJob view, int image, const BatchData& batch) const;

  const FillSpec& spec_;
  const CheckedRecipe& recipe_;
  std::vector<Group> groups_;  // Images come before masks.
};

}  // namespace shardpack
