#include "shardread/recipe.h"

#include <algorithm>

namespace shardread {
namespace {

using namespace steps;

View CropAndFlip(int size, Interpolation interpolation) {
  return {{RandomResizedCrop{.size = size, .interpolation = interpolation}, RandomHorizontalFlip()}};
}

View SwavView(int size, Range scale) {
  return {{RandomResizedCrop{size, scale}, RandomHorizontalFlip(),
           RandomApply{{ColorJitter{0.8, 0.8, 0.8, 0.2}}, 0.8}, RandomApply{{Grayscale()}, 0.2},
           RandomApply{{GaussianBlur()}, 0.5}}};
}

View DinoView(int size, Range scale, double blur_chance) {
  return {{RandomResizedCrop{.size = size, .scale = scale, .interpolation = Interpolation::kBicubic},
           RandomHorizontalFlip(), RandomApply{{ColorJitter{0.4, 0.4, 0.2, 0.1}}, 0.8},
           RandomApply{{Grayscale()}, 0.2}, RandomApply{{GaussianBlur{.kernel_size = 9}}, blur_chance}}};
}

RandomResize DetrResize(std::vector<int> short_sides, int max_side = 1333) {
  return {
      .short_sides = std::move(short_sides), .max_side = max_side, .rounding = RandomResize::Rounding::kDetr};
}

Recipe WithClipNormalization(Recipe recipe) {
  recipe.mean = {0.48145466f, 0.4578275f, 0.40821073f};
  recipe.std = {0.26862954f, 0.26130258f, 0.27577711f};
  return recipe;
}

}  // namespace

Recipe Recipe::Train(int size) { return {.views = {CropAndFlip(size, Interpolation::kBilinear)}}; }

Recipe Recipe::Eval(int size, int resize, Interpolation interpolation) {
  if (resize == 0) resize = std::clamp<int64_t>(int64_t{size} * 8 / 7, INT32_MIN, INT32_MAX);
  return {.views = {View{{Resize{resize, interpolation}, CenterCrop{size}}}}, .evaluation = true};
}

Recipe Recipe::Timm(int size, const std::string& rand_augment) {
  View view = CropAndFlip(size, Interpolation::kRandom);
  if (rand_augment.starts_with("rand")) {
    view.steps.emplace_back(RandAugment{rand_augment});
  } else if (!rand_augment.empty()) {
    view.steps.emplace_back(AutoAugment{rand_augment, Interpolation::kRandom, RandAugment().fill});
  }
  // timm leaves colour to RandAugment, except with the operations of ThreeAugment.
  if (rand_augment.empty() || rand_augment.find("3a") != std::string::npos)
    view.steps.emplace_back(ColorJitter{0.4, 0.4, 0.4});
  return {.views = {view}};
}

Recipe Recipe::Deit(int size) {
  View view = CropAndFlip(size, Interpolation::kBicubic);
  view.steps.emplace_back(RandAugment{"rand-m9-mstd0.5-inc1", Interpolation::kBicubic});
  return {.views = {view}, .erasing = Erasing()};
}

Recipe Recipe::ThreeAugment(int size) {
  View view = CropAndFlip(size, Interpolation::kBicubic);
  view.steps.emplace_back(RandomChoice{{Grayscale(), Solarize(), GaussianBlur()}});
  view.steps.emplace_back(ColorJitter{0.3, 0.3, 0.3});
  return {.views = {view}};
}

Recipe Recipe::Swav() {
  Recipe recipe{.views = std::vector(2, SwavView(224, {0.14, 1}))};
  recipe.views.resize(8, SwavView(96, {0.05, 0.14}));
  recipe.std[0] = 0.228f;  // As in SwAV's code, with which its published weights were trained.
  return recipe;
}

Recipe Recipe::OpenClip(int size) {
  const RandomResizedCrop crop{.size = size, .scale = {0.9, 1}, .interpolation = Interpolation::kBicubic};
  return WithClipNormalization({.views = {View{{crop}}}});
}

Recipe Recipe::OpenClipEval(int size) {
  return WithClipNormalization(Eval(size, size, Interpolation::kBicubic));
}

Recipe Recipe::Dino(int global_size, int local_size, int local_count) {
  // DINOv2's code names chances of 1 and 0.1 for the blur, but applies their complements.
  Recipe recipe{.views = {DinoView(global_size, {0.32, 1}, 0), DinoView(global_size, {0.32, 1}, 0.9)}};
  recipe.views[1].steps.emplace_back(RandomApply{{Solarize()}, 0.2});
  for (int i = 0; i < local_count; ++i) recipe.views.push_back(DinoView(local_size, {0.05, 0.32}, 0.5));
  return recipe;
}

Recipe Recipe::Segmentation(int size) {
  return {.views = {View{{RandomResizedCrop{size, {0.25, 1}}, RandomHorizontalFlip()}}}, .masks = true};
}

Recipe Recipe::Clips(int size, int max_gap) {
  const RandomAffine warp{.degrees = {-15, 15},
                          .shear = {-10, 10},
                          .interpolation = Interpolation::kBicubic,
                          .fill = {124, 116, 104}};
  const View view{
      {RandomResizedCrop{.size = size, .scale = {0.36, 1}, .interpolation = Interpolation::kBicubic},
       RandomHorizontalFlip(), ColorJitter{0.1, 0.03, 0.03}, RandomApply{{Grayscale()}, 0.05},
       EachFrame{{warp, ColorJitter{0.01, 0.01, 0.01}}}}};
  return {.views = {view}, .masks = true, .clip = Clip{.max_gap = max_gap, .reverse_chance = 0.5}};
}

Recipe Recipe::Buckets(int resolution, int step) {
  return {.views = {View()},
          .apply_exif = true,
          .mean = {0.5f, 0.5f, 0.5f},
          .std = {0.5f, 0.5f, 0.5f},
          .buckets = Bucketing{resolution, step}};
}

Recipe Recipe::Detr() {
  RandomResize resize = DetrResize({});
  for (int side = 480; side <= 800; side += 32) resize.short_sides.push_back(side);
  const RandomApply crop{{DetrResize({400, 500, 600}, 0), RandomSizeCrop{384, 600}}};
  // DETR flips first. Last, it has the same effect, and a decoder does it on the way.
  return {.views = {View{{crop, resize, RandomHorizontalFlip()}}},
          .pad_to_multiple = 1,
          .min_box_side = 0,
          .keep_crowds = false};
}

Recipe Recipe::DetrEval() {
  Recipe recipe = Detr();
  recipe.views = {View{{DetrResize({800})}}};
  recipe.evaluation = true;
  return recipe;
}

Recipe Recipe::LargeScaleJitter(int size) {
  const View view{{RandomResize{{size}, size, {0.1, 2}}, RandomSizeCrop{size, size, true},
                   PadTo{size, {128, 128, 128, 255}}, RandomHorizontalFlip()}};
  return {.views = {view}, .min_box_side = 0, .keep_crowds = false};
}

Recipe Recipe::Semantic(int size) {
  const int max_side = std::clamp<int64_t>(int64_t{4} * size, INT32_MIN, INT32_MAX);
  const View view{
      {RandomResize{{size}, max_side, {0.5, 2}}, RandomSizeCrop{size, size}, RandomHorizontalFlip()}};
  return {.views = {view}, .masks = true, .pad_to_multiple = size};
}

Recipe Recipe::SemanticEval() {
  return {.views = {View()}, .evaluation = true, .masks = true, .pad_to_multiple = 1};
}

}  // namespace shardread
