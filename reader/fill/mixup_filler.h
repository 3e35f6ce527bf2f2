#pragma once

#include "reader/fill/filler.h"

namespace shardpack {

// Mixup and CutMix, as timm's FastCollateMixup does them. It adds the soft labels, and gives each job of the
// ImageFiller its mix.
class MixupFiller final : public Filler {
 public:
  explicit MixupFiller(const CheckedRecipe& recipe) : mixup_(*recipe.mixup) {}

  std::vector<TensorSpec> Tensors(int rows) const override;
  bool NeedsPartners() const override { return true; }
  void Fill(FillTask& task) const override;

 private:
  void MixRow(const Row& own, const Row& partner, FillTask& task) const;

  const shardread::Mixup mixup_;
};

}  // namespace shardpack
