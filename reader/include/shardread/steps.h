// What a recipe can do to an image. docs/reference/recipes.md gives each recipe step's equivalent in
// torchvision, Pillow or timm. Recipe steps that move pixels also move the mask's, by nearest neighbour. The
// others leave the mask alone.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace shardread {

// kRandom is bilinear or bicubic, drawn each time. As in Pillow, only a resize can use kLanczos.
enum class Interpolation { kBilinear, kBicubic, kRandom, kNearest, kLanczos };

// Size, Range, Shift and Fill have constructors so that missing braces, as in CenterCrop{128, 200}, are a
// compile error.
struct Size {
  Size(int side = 224) : height(side), width(side) {}
  Size(int height, int width) : height(height), width(width) {}
  int height, width;
};

// The bounds of a value that is drawn at random.
struct Range {
  constexpr Range(double least, double most) : least(least), most(most) {}
  double least, most;
};

// The largest shift in either direction, as shares of the width and the height.
struct Shift {
  constexpr Shift(double x, double y) : x(x), y(y) {}
  double x, y;
};

// The colour, and the mask value, of pixels that come from beyond the image's edges.
struct Fill {
  constexpr Fill() : Fill(0, 0, 0) {}
  constexpr Fill(uint8_t red, uint8_t green, uint8_t blue, uint8_t mask = 0)
      : color{red, green, blue}, mask(mask) {}
  std::array<uint8_t, 3> color;
  uint8_t mask;
};

// Whether padding is the Fill or a reflection of the image.
enum class PaddingMode { kConstant, kReflect };

class Step;

namespace steps {

struct RandomResizedCrop {
  Size size;
  Range scale = {0.08, 1.0};             // The crop's share of the image's area.
  Range ratio = {3.0 / 4.0, 4.0 / 3.0};  // Its width over its height.
  Interpolation interpolation = Interpolation::kBilinear;
};

// Scales the image to this short side, and keeps its proportions.
struct Resize {
  int short_side = 256;
  Interpolation interpolation = Interpolation::kBilinear;
};

// Scales the image to one of these short sides, or less if its long side would exceed `max_side`. Both limits
// are first multiplied by a factor that is drawn from `scale`.
struct RandomResize {
  // To the nearest pixel, as in Detectron2 and mmseg, or as DETR's own code or Hugging Face's port of it
  // rounds.
  enum class Rounding { kNearest, kDetr, kTransformers };

  std::vector<int> short_sides = {800};
  int max_side = 0;  // 0 for no limit.
  Range scale = {1, 1};
  Interpolation interpolation = Interpolation::kBilinear;
  Rounding rounding = Rounding::kNearest;
};

struct ResizeTo {
  Size size;
  Interpolation interpolation = Interpolation::kBilinear;
};

// Both crops pad an image that is too small.
struct CenterCrop {
  Size size;
  Fill fill = {};
};

struct RandomCrop {
  Size size;
  int padding = 0;  // Added on every side first.
  PaddingMode padding_mode = PaddingMode::kConstant;
  Fill fill = {};
};

// Crops to a size that is drawn between these two, and never pads: a side that is too short stays as it is.
struct RandomSizeCrop {
  Size min_size, max_size;
  bool diagonal = false;  // One draw places the crop along both axes, as in Detectron2.
};

// Pads, or cuts, on the right and at the bottom.
struct PadTo {
  Size size;
  Fill fill = {};
};

struct RandomHorizontalFlip {
  double chance = 0.5;
};

struct RandomVerticalFlip {
  double chance = 0.5;
};

// Rotates, shifts, scales and shears the image about its centre.
struct RandomAffine {
  Range degrees = {0, 0};
  Shift translate = {0, 0};
  Range scale = {1, 1};
  Range shear = {0, 0};  // Along the x axis, in degrees.
  Interpolation interpolation = Interpolation::kBilinear;
  Fill fill = {};
};

// Applies four changes in a random order. The first three draw a factor within this much of 1. `hue` is the
// largest rotation of the hue, up to 0.5 of a turn.
struct ColorJitter {
  double brightness = 0, contrast = 0, saturation = 0, hue = 0;
};

struct Grayscale {};

// Inverts the levels from `threshold` up.
struct Solarize {
  int threshold = 128;
};

struct GaussianBlur {
  Range radius = {0.1, 2.0};  // The standard deviation.
  // 0 gives Pillow's filter, as in SwAV and DeiT. An odd size gives torchvision's, as in DINOv2.
  int kernel_size = 0;
};

struct RandAugment {
  std::string config = "rand-m9-mstd0.5-inc1";  // As for timm's --aa.
  Interpolation interpolation = Interpolation::kRandom;
  Fill fill = {124, 116, 104};
};

struct AutoAugment {
  // torchvision's "imagenet", "cifar10" or "svhn", or a string of timm's, such as "original-mstd0.5".
  std::string policy = "imagenet";
  Interpolation interpolation = Interpolation::kNearest;
  Fill fill = {};
};

struct TrivialAugmentWide {
  Interpolation interpolation = Interpolation::kNearest;
  Fill fill = {};
};

// Applies all of `steps` with this chance, and otherwise none.
struct RandomApply {
  std::vector<Step> steps;
  double chance = 0.5;
};

// Applies one of `steps`, chosen at random.
struct RandomChoice {
  std::vector<Step> steps;
};

// Recipe steps in here draw new random values for each frame of a clip. All others draw once for the clip.
struct EachFrame {
  std::vector<Step> steps;
};

}  // namespace steps

// One recipe step. Any of the structs above converts to it. Later releases may add more.
class Step {
  using Held = std::variant<steps::RandomResizedCrop, steps::Resize, steps::ResizeTo, steps::CenterCrop,
                            steps::RandomCrop, steps::RandomHorizontalFlip, steps::RandomVerticalFlip,
                            steps::RandomAffine, steps::ColorJitter, steps::Grayscale, steps::Solarize,
                            steps::GaussianBlur, steps::RandAugment, steps::RandomApply, steps::RandomChoice,
                            steps::EachFrame, steps::AutoAugment, steps::TrivialAugmentWide,
                            steps::RandomResize, steps::RandomSizeCrop, steps::PadTo>;

 public:
  template <typename Kind,
            typename = std::enable_if_t<std::is_constructible_v<Held, std::in_place_type_t<Kind>>>>
  Step(Kind step) : held_(std::in_place_type<Kind>, std::move(step)) {}

  // Null if the step is of another kind.
  template <typename Kind>
  Kind* get_if() {
    return std::get_if<Kind>(&held_);
  }
  template <typename Kind>
  const Kind* get_if() const {
    return std::get_if<Kind>(&held_);
  }

 private:
  friend struct StepAccess;
  Held held_;
};

}  // namespace shardread
