// An operation is a recipe step whose random parameters have been drawn.
#pragma once

#include <array>
#include <span>
#include <variant>

#include "common/image/image.h"
#include "common/image/resize.h"
#include "shardread/steps.h"

namespace shardpack {

inline constexpr int kMaxBlurRadius = 100, kMaxBlurKernel = 255;

namespace op {

struct Crop {
  Box box;  // Within the image.
};

struct Resize {
  ImageSize size;
  Filter filter = Filter::kBilinear;
};

struct FlipHorizontally {};
struct FlipVertically {};

struct Pad {
  int left = 0, top = 0, right = 0, bottom = 0;
  bool reflect = false;
  shardread::Fill fill;
};

// Pillow's affine transform, which keeps the size. The matrix maps output positions to input positions.
struct Warp {
  std::array<double, 6> matrix{};
  Filter filter = Filter::kBilinear;
  shardread::Fill fill;
};

// Changes colours and moves nothing.
struct Adjust {
  enum class Kind {
    kBrightness,
    kContrast,
    kSaturation,
    kSharpness,
    kHue,
    kGrayscale,
    kInvert,
    kAutoContrast,
    kEqualize,
    kPosterize,
    kSolarize,
    kSolarizeAdd,
    kBlur,
  };
  Kind kind = Kind::kGrayscale;
  double amount = 0;  // As Pillow, torchvision or timm takes it.
};

// torchvision's blur: a Gaussian that is cut to a square kernel, with reflected edges.
struct Blur {
  double sigma = 1;
  int kernel_size = 9;
};

}  // namespace op

using Operation = std::variant<op::Crop, op::Resize, op::FlipHorizontally, op::FlipVertically, op::Pad,
                               op::Warp, op::Adjust, op::Blur>;

// Takes the first operation off the list, if it is of this kind.
template <typename Kind>
const Kind* Take(std::span<const Operation>& operations) {
  const Kind* first = operations.empty() ? nullptr : std::get_if<Kind>(&operations.front());
  if (first != nullptr) operations = operations.subspan(1);
  return first;
}

inline bool MovesPixels(const Operation& operation) {
  return !std::holds_alternative<op::Adjust>(operation) && !std::holds_alternative<op::Blur>(operation);
}

}  // namespace shardpack
