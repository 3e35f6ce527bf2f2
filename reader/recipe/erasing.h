#pragma once

#include <vector>

#include "common/image/image.h"
#include "reader/plan/random.h"
#include "reader/recipe/erasure.h"
#include "shardread/recipe.h"

namespace shardpack {

// Replaces `erasures` with those of one image, as timm's RandomErasing draws them.
void DrawErasures(const shardread::Erasing& erasing, ImageSize image, Random random,
                  std::vector<Erasure>& erasures);

}  // namespace shardpack
