// Where torchvision's transforms cut an image.
#pragma once

#include "common/image/resize.h"
#include "reader/plan/random.h"
#include "shardread/recipe.h"

namespace shardpack {

// RandomResizedCrop.get_params.
Box RandomResizedCrop(int width, int height, const shardread::Recipe& recipe, Random& random);

// Resize(short_side), then CenterCrop(size), which is at most short_side.
Resizing ResizeAndCenterCrop(int width, int height, int short_side, int size);

// Recipe::resize, or its default.
int EvalShortSide(const shardread::Recipe& recipe);

}  // namespace shardpack
