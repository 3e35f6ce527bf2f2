#include "reader/cpu/kernels.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "reader/cpu/levels.h"
#include "reader/cpu/move.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reader/cpu/kernels.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

// The kernels are compiled once for each target. They share one file because Highway is slow to compile.
#include "reader/cpu/lanes-inl.h"
// These build on it.
#include "reader/cpu/color-inl.h"
#include "reader/cpu/filter-inl.h"
#include "reader/cpu/hue-inl.h"
#include "reader/cpu/warp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

void AdjustVectors(const op::Adjust& adjust, const Raster& image, KernelMemory& memory) {
  using Kind = op::Adjust::Kind;
  const auto amount = static_cast<float>(adjust.amount);
  const auto whole = static_cast<int>(std::clamp(adjust.amount, 0.0, 256.0));
  switch (adjust.kind) {
    case Kind::kBrightness:
      return ScaleAbout(image, 0, amount);
    case Kind::kContrast:
      return ScaleAbout(image, MeanGray(image), amount);
    case Kind::kSaturation:
      return Saturate(image, amount);
    case Kind::kSharpness:
      return Sharpen(image, amount, memory.bytes);
    case Kind::kHue:
      return TurnHue(image, static_cast<int>(adjust.amount * 255));
    case Kind::kGrayscale:
      return MakeGray(image);
    case Kind::kInvert:
      return Solarize(image, 0);
    case Kind::kAutoContrast:
      return StretchLevels(image, FindLevelRanges(image));
    case Kind::kEqualize:
      return EqualizeLevels(image);
    case Kind::kPosterize:
      return Posterize(image, std::min(whole, 8));
    case Kind::kSolarize:
      return Solarize(image, whole);
    case Kind::kSolarizeAdd:
      return BrightenDarkHalf(image, std::min(whole, 255));
    case Kind::kBlur:
      return Blur(image, amount, memory.integers);
  }
}

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardpack {

HWY_EXPORT(AdjustVectors);
HWY_EXPORT(WarpVectors);
HWY_EXPORT(BlurWithKernel);

void AdjustImage(const op::Adjust& adjust, const Raster& image, KernelMemory& memory) {
  HWY_DYNAMIC_DISPATCH(AdjustVectors)(adjust, image, memory);
}

void WarpImage(const op::Warp& warp, const Raster& image, KernelMemory& memory) {
  HWY_DYNAMIC_DISPATCH(WarpVectors)(warp, image, memory);
}

void BlurImage(const op::Blur& blur, const Raster& in, const Raster& out, KernelMemory& memory) {
  HWY_DYNAMIC_DISPATCH(BlurWithKernel)(blur, in, out, memory.floats);
}

}  // namespace shardpack
#endif
