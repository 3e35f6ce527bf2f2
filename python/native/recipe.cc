#include "python/native/recipe.h"

#include "python/native/attributes.h"

namespace shardpack::python {

namespace nb = nanobind;
using namespace nb::literals;
using shardread::Clip;
using shardread::Erasing;
using shardread::Interpolation;
using shardread::Mixup;
using shardread::Range;
using shardread::Recipe;
using shardread::Step;

namespace {

shardread::Size SizeOf(const Attributes& step, const char* name = "size") {
  const auto [height, width] = step.Get<std::array<int, 2>>(name);
  return {height, width};
}

Interpolation InterpolationOf(const Attributes& step) {
  return step.Choose<Interpolation>("interpolation", {{"bilinear", Interpolation::kBilinear},
                                                      {"bicubic", Interpolation::kBicubic},
                                                      {"random", Interpolation::kRandom},
                                                      {"nearest", Interpolation::kNearest},
                                                      {"lanczos", Interpolation::kLanczos}});
}

shardread::Fill FillOf(const Attributes& step) {
  const Attributes fill(step["fill"]);
  const auto [red, green, blue] = fill.Get<std::array<uint8_t, 3>>("color");
  return {red, green, blue, fill.Get<uint8_t>("mask")};
}

template <typename Pair = Range>
Pair PairOf(const Attributes& from, const char* name) {
  const auto [first, second] = from.Get<std::array<double, 2>>(name);
  return {first, second};
}

std::vector<Step> ToSteps(nb::handle list);

Step ToStep(const Attributes& step) {
  using namespace shardread::steps;
  const auto number = [&](const char* name) { return step.Get<double>(name); };
  const auto range = [&](const char* name) { return PairOf(step, name); };
  const std::string type = step.type();
  if (type == "RandomResizedCrop") {
    return RandomResizedCrop{SizeOf(step), range("scale"), range("ratio"), InterpolationOf(step)};
  }
  if (type == "Resize") return Resize{step.Get<int>("short_side"), InterpolationOf(step)};
  if (type == "RandomResize") {
    using Rounding = RandomResize::Rounding;
    const auto rounding = step.Choose<Rounding>("rounding", {{"nearest", Rounding::kNearest},
                                                             {"detr", Rounding::kDetr},
                                                             {"transformers", Rounding::kTransformers}});
    return RandomResize{step.Get<std::vector<int>>("short_sides"),
                        step.Get<std::optional<int>>("max_side").value_or(0), range("scale"),
                        InterpolationOf(step), rounding};
  }
  if (type == "RandomSizeCrop")
    return RandomSizeCrop{SizeOf(step, "min_size"), SizeOf(step, "max_size"), step.Get<bool>("diagonal")};
  if (type == "PadTo") return PadTo{SizeOf(step), FillOf(step)};
  if (type == "ResizeTo") return ResizeTo{SizeOf(step), InterpolationOf(step)};
  if (type == "CenterCrop") return CenterCrop{SizeOf(step), FillOf(step)};
  if (type == "RandomCrop") {
    using Mode = shardread::PaddingMode;
    const auto mode =
        step.Choose<Mode>("padding_mode", {{"constant", Mode::kConstant}, {"reflect", Mode::kReflect}});
    return RandomCrop{SizeOf(step), step.Get<int>("padding"), mode, FillOf(step)};
  }
  if (type == "RandomHorizontalFlip") return RandomHorizontalFlip{number("chance")};
  if (type == "RandomVerticalFlip") return RandomVerticalFlip{number("chance")};
  if (type == "RandomAffine") {
    return RandomAffine{range("degrees"),      PairOf<shardread::Shift>(step, "translate"),
                        range("scale"),        range("shear"),
                        InterpolationOf(step), FillOf(step)};
  }
  if (type == "ColorJitter") {
    return ColorJitter{number("brightness"), number("contrast"), number("saturation"), number("hue")};
  }
  if (type == "Grayscale") return Grayscale{};
  if (type == "Solarize") return Solarize{step.Get<int>("threshold")};
  if (type == "GaussianBlur") return GaussianBlur{range("radius"), step.Get<int>("kernel_size")};
  if (type == "RandAugment")
    return RandAugment{step.Get<std::string>("config"), InterpolationOf(step), FillOf(step)};
  if (type == "AutoAugment")
    return AutoAugment{step.Get<std::string>("policy"), InterpolationOf(step), FillOf(step)};
  if (type == "TrivialAugmentWide") return TrivialAugmentWide{InterpolationOf(step), FillOf(step)};
  if (type == "RandomApply") return RandomApply{ToSteps(step["steps"]), number("chance")};
  if (type == "RandomChoice") return RandomChoice{ToSteps(step["steps"])};
  if (type == "EachFrame") return EachFrame{ToSteps(step["steps"])};
  throw shardread::Error(
      shardread::ErrorCode::kInvalidArgument,
      Printable(type) + " is not one of shardpack.steps; give your own code to the dataset as a transform");
}

std::vector<Step> ToSteps(nb::handle list) {
  std::vector<Step> steps;
  for (const nb::handle step : list) steps.push_back(ToStep(Attributes(nb::borrow(step))));
  return steps;
}

Clip ToClip(const Attributes& from) {
  Clip clip;
  from.Read("frames", clip.frames);
  from.Read("min_gap", clip.min_gap);
  from.Read("max_gap", clip.max_gap);
  from.Read("reverse_chance", clip.reverse_chance);
  from.Read("centered", clip.centered);
  return clip;
}

Mixup ToMixup(const Attributes& from) {
  using Mode = Mixup::Mode;
  Mixup mixup;
  from.Read("mixup_alpha", mixup.mixup_alpha);
  from.Read("cutmix_alpha", mixup.cutmix_alpha);
  from.Read("chance", mixup.chance);
  from.Read("cutmix_chance", mixup.cutmix_chance);
  mixup.mode = from.Choose<Mode>("mode", {{"batch", Mode::kBatch},
                                          {"pair", Mode::kPair},
                                          {"element", Mode::kElement},
                                          {"elem", Mode::kElement}});
  from.Read("label_smoothing", mixup.label_smoothing);
  from.Read("num_classes", mixup.num_classes);
  return mixup;
}

Erasing ToErasing(const Attributes& from) {
  using Mode = Erasing::Mode;
  Erasing erasing;
  from.Read("chance", erasing.chance);
  from.Read("max_count", erasing.max_count);
  erasing.mode =
      from.Choose<Mode>("mode", {{"pixel", Mode::kPixel}, {"rand", Mode::kRand}, {"const", Mode::kConst}});
  erasing.area = PairOf(from, "area");
  erasing.ratio = PairOf(from, "ratio");
  return erasing;
}

shardread::Bucketing ToBucketing(const Attributes& from) {
  shardread::Bucketing to{.resolution = SizeOf(from, "resolution"), .interpolation = InterpolationOf(from)};
  from.Read("step", to.step);
  to.min_side = from.Get<std::optional<int>>("min_side").value_or(0);
  to.max_side = from.Get<std::optional<int>>("max_side").value_or(0);
  for (const auto [height, width] : from.Get<std::vector<std::array<int, 2>>>("sizes"))
    to.sizes.emplace_back(height, width);
  from.Read("upscale", to.upscale);
  from.Read("center_crop", to.center_crop);
  from.Read("flip_chance", to.flip_chance);
  return to;
}

Recipe ReadyRecipe(const std::string& name) {
  if (name == "train") return Recipe::Train();
  if (name == "eval") return Recipe::Eval();
  if (name == "timm") return Recipe::Timm();
  if (name == "deit") return Recipe::Deit();
  if (name == "three_augment") return Recipe::ThreeAugment();
  if (name == "swav") return Recipe::Swav();
  if (name == "open_clip") return Recipe::OpenClip();
  if (name == "open_clip_eval") return Recipe::OpenClipEval();
  if (name == "dino") return Recipe::Dino();
  if (name == "segmentation") return Recipe::Segmentation();
  if (name == "clips") return Recipe::Clips();
  if (name == "buckets") return Recipe::Buckets();
  if (name == "detr") return Recipe::Detr();
  if (name == "detr_eval") return Recipe::DetrEval();
  if (name == "large_scale_jitter") return Recipe::LargeScaleJitter();
  if (name == "semantic") return Recipe::Semantic();
  if (name == "semantic_eval") return Recipe::SemanticEval();
  throw shardread::Error(shardread::ErrorCode::kInvalidArgument, "no recipe is called " + Printable(name));
}

}  // namespace

Recipe ToRecipe(nb::handle recipe) {
  if (recipe.is_none()) return Recipe::None();
  if (nb::isinstance<Recipe>(recipe)) return nb::cast<Recipe>(recipe);
  const Attributes from(nb::borrow(recipe));
  Recipe to;
  for (const nb::handle view : from["views"]) to.views.push_back({ToSteps(view)});
  from.Read("evaluation", to.evaluation);
  from.Read("masks", to.masks);
  if (!from["clip"].is_none()) to.clip = ToClip(Attributes(from["clip"]));
  if (!from["mixup"].is_none()) to.mixup = ToMixup(Attributes(from["mixup"]));
  if (!from["erasing"].is_none()) to.erasing = ToErasing(Attributes(from["erasing"]));
  from.Read("apply_exif", to.apply_exif);
  from.Read("mean", to.mean);
  from.Read("std", to.std);
  from.Read("lenient", to.lenient);
  if (!from["buckets"].is_none()) to.buckets = ToBucketing(Attributes(from["buckets"]));
  if (!from["pad_to_multiple"].is_none()) to.pad_to_multiple = SizeOf(from, "pad_to_multiple");
  from.Read("background", to.background);
  from.Read("min_box_side", to.min_box_side);
  from.Read("keep_crowds", to.keep_crowds);
  return to;
}

void BindRecipes(nb::module_& module) {
  nb::class_<Recipe>(module, "ReadyRecipe")
      .def(
          "__init__", [](Recipe* self, const std::string& name) { new (self) Recipe(ReadyRecipe(name)); },
          "name"_a);
}

}  // namespace shardpack::python
