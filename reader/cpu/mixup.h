// Mixup and CutMix, as timm's FastCollateMixup does them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "common/image/image.h"
#include "reader/plan/random.h"
#include "shardread/recipe.h"

namespace shardpack {

// How one row takes from its partner.
struct Mix {
  float own_share = 1;
  std::optional<Box> cut;  // Taken whole from the partner. Unset, the images are blended.
};

Mix DrawMix(const shardread::Mixup& mixup, ImageSize image, Random random);

// All three are packed RGB, and `out` is apart from the others.
void MixImages(const Mix& mix, ImageSize image, const uint8_t* own, const uint8_t* partner, uint8_t* out);

// `out` has a place for each class.
void MixLabels(const Mix& mix, double smoothing, int64_t own, int64_t partner, std::span<float> out);

}  // namespace shardpack
