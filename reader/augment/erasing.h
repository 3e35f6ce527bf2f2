#pragma once

#include <vector>

#include "common/image/orient.h"
#include "reader/batch/erasure.h"
#include "reader/plan/random.h"
#include "shardread/recipe.h"

namespace shardpack {

// Replaces `erasures` with those of one image, as timm's RandomErasing draws them.
void DrawErasures(const shardread::Erasing& erasing, ImageSize image, Random random,
                  std::vector<Erasure>& erasures);

}  // namespace shardpack
