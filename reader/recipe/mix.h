// The random choices of Mixup and CutMix, as timm makes them.
#pragma once

#include <optional>

#include "common/image/image.h"
#include "reader/plan/random.h"
#include "shardread/recipe.h"

namespace shardpack {

// How one row is mixed with its partner row.
struct Mix {
  float own_share = 1;
  std::optional<Box> cut;  // This box is taken whole from the partner. Without one, the images are blended.
};

Mix DrawMix(const shardread::Mixup& mixup, ImageSize image, Random random);

}  // namespace shardpack
