#include "reader/batch/convert.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reader/batch/convert.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using shardread::DType;

constexpr size_t kMaxSlots = 16;
using Floats = hn::CappedTag<float, kMaxSlots>;
using Words = hn::Rebind<uint32_t, Floats>;
using Ints = hn::Rebind<int32_t, Floats>;
using Shorts = hn::Rebind<uint16_t, Floats>;

template <DType kType>
using Element = std::conditional_t<kType == DType::kFloat32, float, uint16_t>;

// Offsets and scales for three vectors of consecutive elements, after which the channels repeat.
struct Pattern {
  float offset[3 * kMaxSlots], scale[3 * kMaxSlots];
};

// Element i belongs to channel (first + i * step) % 3.
Pattern MakePattern(const Conversion& conversion, size_t first, size_t step) {
  Pattern pattern;
  for (size_t i = 0; i < 3 * kMaxSlots; ++i) {
    pattern.offset[i] = conversion.offset[(first + i * step) % 3];
    pattern.scale[i] = conversion.scale[(first + i * step) % 3];
  }
  return pattern;
}

template <int kShift>
HWY_INLINE hn::Vec<Words> ShiftLanesRounding(hn::Vec<Words> value) {
  const auto odd = hn::And(hn::ShiftRight<kShift>(value), hn::Set(Words(), 1));
  return hn::ShiftRight<kShift>(hn::Add(hn::Add(value, hn::Set(Words(), (1u << (kShift - 1)) - 1)), odd));
}

HWY_INLINE hn::Vec<Shorts> Narrow(hn::Vec<Words> value) {
  return hn::DemoteTo(Shorts(), hn::BitCast(Ints(), value));
}

// Some versions of Highway truncate to 16-bit floats, so we use its conversion only where that is
// the processor's own.
HWY_INLINE hn::Vec<Shorts> ToHalf(hn::Vec<Floats> value) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)
  return hn::BitCast(Shorts(), hn::DemoteTo(hn::Rebind<hwy::float16_t, Floats>(), value));
#else
  const Words words;
  const auto sign = hn::And(hn::ShiftRight<16>(hn::BitCast(words, value)), hn::Set(words, 0x8000));
  const auto magnitude = hn::BitCast(words, hn::Abs(value));
  const auto normal = hn::Min(ShiftLanesRounding<13>(hn::Sub(magnitude, hn::Set(words, kHalfRebias))),
                              hn::Set(words, kHalfInfinity));
  // Floats just above 0.5 lie 2^-24 apart, as subnormal halves do, so this addition does the rounding.
  const auto anchor = hn::Set(Floats(), 0.5f);
  const auto subnormal =
      hn::Sub(hn::BitCast(words, hn::Add(hn::Abs(value), anchor)), hn::BitCast(words, anchor));
  const auto is_subnormal = hn::Lt(magnitude, hn::Set(words, kHalfMinNormal));
  return Narrow(hn::Or(sign, hn::IfThenElse(is_subnormal, subnormal, normal)));
#endif
}

template <DType kType>
HWY_INLINE void NormalizeVector(const uint8_t* levels, hn::Vec<Floats> offset, hn::Vec<Floats> scale,
                                Element<kType>* out) {
  const auto wide = hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<uint8_t, Floats>(), levels));
  const auto value = hn::Mul(hn::Sub(hn::ConvertTo(Floats(), wide), offset), scale);
  if constexpr (kType == DType::kFloat32) {
    hn::StoreU(value, Floats(), out);
  } else if constexpr (kType == DType::kFloat16) {
    hn::StoreU(ToHalf(value), Shorts(), out);
  } else {
    hn::StoreU(Narrow(ShiftLanesRounding<16>(hn::BitCast(Words(), value))), Shorts(), out);
  }
}

template <DType kType>
void NormalizeRun(const Pattern& pattern, const uint8_t* levels, size_t count, Element<kType>* out) {
  const Floats floats;
  const size_t lanes = hn::Lanes(floats);
  const auto offset0 = hn::LoadU(floats, pattern.offset);
  const auto offset1 = hn::LoadU(floats, pattern.offset + lanes);
  const auto offset2 = hn::LoadU(floats, pattern.offset + 2 * lanes);
  const auto scale0 = hn::LoadU(floats, pattern.scale);
  const auto scale1 = hn::LoadU(floats, pattern.scale + lanes);
  const auto scale2 = hn::LoadU(floats, pattern.scale + 2 * lanes);
  size_t i = 0;
  for (; i < count && count >= 3 * lanes; i += 3 * lanes) {
    i = std::min(i, count - 3 * lanes);  // The last group overlaps the one before it.
    NormalizeVector<kType>(levels + i, offset0, scale0, out + i);
    NormalizeVector<kType>(levels + i + lanes, offset1, scale1, out + i + lanes);
    NormalizeVector<kType>(levels + i + 2 * lanes, offset2, scale2, out + i + 2 * lanes);
  }
  for (; i < count; ++i) StoreElement(kType, levels[i], pattern.offset[i % 3], pattern.scale[i % 3], out, i);
}

void SplitChannels(const uint8_t* rgb, size_t pixels, uint8_t* planes, size_t plane_stride) {
  const hn::ScalableTag<uint8_t> bytes;
  const size_t lanes = hn::Lanes(bytes);
  size_t i = 0;
  for (; i < pixels && pixels >= lanes; i += lanes) {
    i = std::min(i, pixels - lanes);
    hn::Vec<decltype(bytes)> red, green, blue;
    hn::LoadInterleaved3(bytes, rgb + 3 * i, red, green, blue);
    hn::StoreU(red, bytes, planes + i);
    hn::StoreU(green, bytes, planes + plane_stride + i);
    hn::StoreU(blue, bytes, planes + 2 * plane_stride + i);
  }
  for (; i < pixels; ++i) {
    for (size_t channel = 0; channel < 3; ++channel)
      planes[channel * plane_stride + i] = rgb[3 * i + channel];
  }
}

// `pixels` pixels from `first` on, within one image of the batch.
template <DType kType>
void NormalizePixels(const Conversion& conversion, const Pattern (&patterns)[3], const uint8_t* rgb,
                     size_t first, size_t pixels, void* image) {
  auto* out = static_cast<Element<kType>*>(image);
  if (conversion.layout == shardread::Layout::kNHWC)
    return NormalizeRun<kType>(patterns[0], rgb, 3 * pixels, out + 3 * first);
  // A block's planes stay in the first-level cache, and are whole groups of three vectors.
  constexpr size_t kBlock = 3 * kMaxSlots * 64;
  alignas(64) uint8_t planes[3 * kBlock];
  for (size_t pixel = 0; pixel < pixels; pixel += kBlock) {
    const size_t count = std::min(kBlock, pixels - pixel);
    SplitChannels(rgb + 3 * pixel, count, planes, kBlock);
    for (int channel = 0; channel < 3; ++channel) {
      NormalizeRun<kType>(patterns[channel], planes + channel * kBlock, count,
                          out + ElementIndex(conversion, first + pixel, channel));
    }
  }
}

// Converts `runs` runs of `pixels` pixels, which start `stride` bytes apart in `rgb` and a row apart in
// `out`.
void ConvertRuns(const Conversion& conversion, const uint8_t* rgb, size_t runs, size_t pixels, size_t stride,
                 void* out) {
  const size_t step = conversion.layout == shardread::Layout::kNHWC;
  const Pattern patterns[] = {MakePattern(conversion, 0, step), MakePattern(conversion, 1, step),
                              MakePattern(conversion, 2, step)};
  for (size_t first = 0; runs > 0; --runs, rgb += stride, first += conversion.width) {
    switch (conversion.dtype) {
      case DType::kUint8:
        if (uint8_t* const start = static_cast<uint8_t*>(out) + ElementIndex(conversion, first, 0);
            step == 1) {
          std::memcpy(start, rgb, 3 * pixels);
        } else {
          SplitChannels(rgb, pixels, start, conversion.pixels);
        }
        break;
      case DType::kFloat32:
        NormalizePixels<DType::kFloat32>(conversion, patterns, rgb, first, pixels, out);
        break;
      case DType::kFloat16:
        NormalizePixels<DType::kFloat16>(conversion, patterns, rgb, first, pixels, out);
        break;
      case DType::kBFloat16:
        NormalizePixels<DType::kBFloat16>(conversion, patterns, rgb, first, pixels, out);
        break;
    }
  }
}

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardpack {

HWY_EXPORT(ConvertRuns);

void ConvertImage(const Conversion& conversion, const uint8_t* rgb, void* out) {
  HWY_DYNAMIC_DISPATCH(ConvertRuns)(conversion, rgb, 1, conversion.pixels, 0, out);
}

void ConvertPadded(const Conversion& conversion, const RgbView& rgb, void* out) {
  HWY_DYNAMIC_DISPATCH(ConvertRuns)(conversion, rgb.pixels, rgb.height, rgb.width, rgb.stride, out);
  const size_t bytes = TensorFormat{.dtype = conversion.dtype}.element_bytes();
  const size_t planes = conversion.layout == shardread::Layout::kNCHW ? 3 : 1;
  const auto clear = [&](size_t begin, size_t end) {
    auto* const start = static_cast<uint8_t*>(out);
    for (size_t plane = 0; plane < planes && !conversion.HoldsLevels(); ++plane)
      std::memset(start + ElementIndex(conversion, begin, plane) * bytes, 0,
                  (end - begin) * bytes * 3 / planes);
    for (int channel = 0; channel < 3 && conversion.HoldsLevels(); ++channel) {
      const uint8_t level = NearestLevel(0, conversion.offset[channel], conversion.scale[channel]);
      uint8_t* const first = start + ElementIndex(conversion, begin, channel);
      for (size_t pixel = 0; pixel < end - begin; ++pixel) first[planes == 3 ? pixel : 3 * pixel] = level;
    }
  };
  for (size_t y = 0; y < static_cast<size_t>(rgb.height); ++y)
    clear(y * conversion.width + rgb.width, (y + 1) * conversion.width);
  clear(size_t{conversion.width} * rgb.height, conversion.pixels);
}

}  // namespace shardpack
#endif
