#include "reader/recipe/checked_recipe.h"

#include <algorithm>
#include <cmath>

namespace shardpack {
namespace {

constexpr int kMaxViews = 256, kMaxFrames = 4096, kMaxErasures = 64, kMaxClasses = 1 << 24;
constexpr double kMaxAlpha = 1e6;

absl::Status Within(const char* name, double value, double least, double most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return InvalidArgument("the recipe's %s is %.10g, but must be from %.10g to %.10g", name, value, least,
                         most);
}

absl::Status Rising(const char* name, const shardread::Range& range) {
  if (range.least > 0 && range.least <= range.most && std::isfinite(range.most)) return absl::OkStatus();
  return InvalidArgument("the recipe's %s is %g to %g, but must be a rising range above 0", name, range.least,
                         range.most);
}

absl::Status CheckErasing(const shardread::Erasing& erasing) {
  RETURN_IF_ERROR(Within("chance of erasing", erasing.chance, 0, 1));
  RETURN_IF_ERROR(Within("number of erased boxes", erasing.max_count, 1, kMaxErasures));
  RETURN_IF_ERROR(Rising("erased area", erasing.area));
  RETURN_IF_ERROR(Within("largest erased area", erasing.area.most, 0, 1));
  return Rising("ratio of erased boxes", erasing.ratio);
}

absl::Status CheckClip(const shardread::Clip& clip) {
  RETURN_IF_ERROR(Within("number of frames", clip.frames, 1, kMaxFrames));
  RETURN_IF_ERROR(Within("min_gap", clip.min_gap, 0, INT32_MAX));
  RETURN_IF_ERROR(Within("max_gap", clip.max_gap, clip.centered ? 0 : clip.min_gap, INT32_MAX));
  return Within("reverse_chance", clip.reverse_chance, 0, 1);
}

absl::Status CheckMixup(const shardread::Recipe& recipe, size_t classes) {
  const shardread::Mixup& mixup = *recipe.mixup;
  if (recipe.views.size() != 1 || recipe.masks || recipe.clip)
    return InvalidArgument("Mixup needs a recipe of one view, without masks or a clip");
  RETURN_IF_ERROR(Within("mixup_alpha", mixup.mixup_alpha, 0, kMaxAlpha));
  RETURN_IF_ERROR(Within("cutmix_alpha", mixup.cutmix_alpha, 0, kMaxAlpha));
  RETURN_IF_ERROR(Within("chance of Mixup", mixup.chance, 0, 1));
  RETURN_IF_ERROR(Within("cutmix_chance", mixup.cutmix_chance, 0, 1));
  RETURN_IF_ERROR(Within("label_smoothing", mixup.label_smoothing, 0, 1));
  if (classes == 0) return InvalidArgument("Mixup needs labels, and the dataset has no classes");
  return Within("number of classes for Mixup", mixup.num_classes, classes, kMaxClasses);
}

absl::Status CheckPadding(const shardread::Recipe& recipe) {
  if (recipe.buckets || recipe.mixup || recipe.erasing)
    return InvalidArgument(
        "buckets, Mixup and erasing need views of one size; leave them or pad_to_multiple out");
  RETURN_IF_ERROR(Within("pad_to_multiple", recipe.pad_to_multiple->height, 1, kMaxStepSide));
  return Within("pad_to_multiple", recipe.pad_to_multiple->width, 1, kMaxStepSide);
}

absl::Status CheckParts(const shardread::Recipe& recipe, size_t classes) {
  if (recipe.views.empty() && (recipe.masks || recipe.clip || recipe.mixup || recipe.erasing))
    return InvalidArgument("masks, clips, Mixup and erasing need a recipe with a view; this one has none");
  if (recipe.views.empty() && (recipe.buckets || recipe.pad_to_multiple))
    return InvalidArgument("buckets and padding need a recipe with a view, even one without steps");
  if (recipe.pad_to_multiple) RETURN_IF_ERROR(CheckPadding(recipe));
  RETURN_IF_ERROR(Within("min_box_side", recipe.min_box_side, 0, kMaxStepSide));
  RETURN_IF_ERROR(Within("number of views", recipe.views.size(), 0, kMaxViews));
  if (recipe.erasing) RETURN_IF_ERROR(CheckErasing(*recipe.erasing));
  if (recipe.clip) RETURN_IF_ERROR(CheckClip(*recipe.clip));
  if (recipe.mixup) RETURN_IF_ERROR(CheckMixup(recipe, classes));
  return CheckNormalization(recipe.mean, recipe.std);
}

}  // namespace

absl::Status CheckNormalization(const std::array<float, 3>& mean, const std::array<float, 3>& std) {
  for (int channel = 0; channel < 3; ++channel) {
    RETURN_IF_ERROR(Annotate(Within("mean", mean[channel], 0, 1), "", "; divide levels by 255"));
    if (!(std[channel] > 0 && std::isnormal(std[channel] * 255)))
      return InvalidArgument("the recipe's std is %g, but must be finite and above 0", std[channel]);
  }
  return absl::OkStatus();
}

absl::StatusOr<CheckedRecipe> CheckedRecipe::Make(const shardread::Recipe& recipe, size_t classes) {
  CheckedRecipe checked{recipe};
  if (recipe.mixup && recipe.mixup->num_classes == 0) checked.mixup->num_classes = classes;
  RETURN_IF_ERROR(CheckParts(checked, classes));
  std::optional<ImageSize> bucket;
  if (recipe.buckets) {
    ASSIGN_OR_RETURN(checked.bucket_shapes, BucketShapes::Make(*recipe.buckets));
    bucket = checked.bucket_shapes->For({kMaxStepSide, kMaxStepSide});
  }
  for (const shardread::View& view : recipe.views) {
    absl::StatusOr<Sequence> sequence = Sequence::Make(view.steps);
    const absl::Status status =
        sequence.ok() && !recipe.pad_to_multiple ? sequence->FixedSize(bucket).status() : sequence.status();
    const size_t number = checked.sequences.size();
    RETURN_IF_ERROR(Annotate(status, recipe.views.size() > 1 ? absl::StrFormat("in view %d, ", number) : ""));
    checked.sequences.push_back(*std::move(sequence));
  }
  return checked;
}

int CheckedRecipe::NeededShortSide() const {
  const auto short_side = [](ImageSize size) { return std::min(size.width, size.height); };
  if (buckets) return buckets->upscale ? short_side(*bucket_shapes->For({kMaxStepSide, kMaxStepSide})) : 0;
  int needed = 0;
  for (size_t view = 0; view < views.size(); ++view) {
    const std::vector<shardread::Step>& steps = views[view].steps;
    const auto* resize = steps.empty() ? nullptr : steps.front().get_if<shardread::steps::Resize>();
    const ImageSize size = sequences[view].FixedSize().value_or(ImageSize());
    needed = std::max(needed, resize != nullptr ? resize->short_side : short_side(size));
  }
  return needed;
}

uint64_t CheckedRecipe::BucketFingerprint() const {
  return buckets ? bucket_shapes->Fingerprint() + apply_exif : 0;
}

}  // namespace shardpack
