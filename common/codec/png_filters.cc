#include "common/codec/png_filters.h"

#include <cstring>

// Highway compiles this file once for each vector unit.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/codec/png_filters.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

bool CanUnfilterKernel() { return HWY_TARGET != HWY_SCALAR; }

#if HWY_TARGET == HWY_SCALAR

// Highway wants a function for every target.
bool UnfilterKernel(const uint8_t*, const uint8_t*, int, size_t, uint8_t*) { HWY_ABORT("no vector unit"); }

#else

namespace hn = hwy::HWY_NAMESPACE;

// Each pixel depends on the one to its left, so a vector holds the channels of just one.
constexpr hn::FixedTag<int16_t, 4> words;
constexpr hn::FixedTag<uint8_t, 4> levels;
using Pixel = hn::Vec<decltype(words)>;

template <typename Predict>
HWY_INLINE void AddPredictions(const uint8_t* in, const uint8_t* above, int channels, size_t bytes,
                               uint8_t* out, Predict predict) {
  Pixel left = hn::Zero(words), corner = left;
  for (size_t at = 0; at < bytes; at += channels) {
    const Pixel up = hn::PromoteTo(words, hn::LoadU(levels, above + at));
    const hn::Repartition<uint8_t, decltype(words)> halves;  // So that the sum wraps.
    left = hn::BitCast(words, hn::Add(hn::BitCast(halves, predict(left, up, corner)),
                                      hn::BitCast(halves, hn::PromoteTo(words, hn::LoadU(levels, in + at)))));
    corner = up;
    hn::StoreU(hn::DemoteTo(levels, left), levels, out + at);
  }
}

// The one of the three that is nearest to left + up - corner.
HWY_INLINE Pixel Paeth(Pixel left, Pixel up, Pixel corner) {
  const Pixel down = hn::Sub(up, corner), to_left = hn::Abs(down), to_up = hn::Abs(hn::Sub(left, corner));
  const Pixel to_corner = hn::Abs(hn::Add(left, hn::Sub(down, corner)));
  return hn::IfThenElse(hn::Gt(to_left, hn::Min(to_up, to_corner)),
                        hn::IfThenElse(hn::Gt(to_up, to_corner), corner, up), left);
}

bool UnfilterKernel(const uint8_t* filtered, const uint8_t* above, int channels, size_t bytes, uint8_t* out) {
  const uint8_t* const in = filtered + 1;
  const hn::FixedTag<uint8_t, kFilterSlack> block;
  switch (filtered[0]) {
    case 0:
      std::memcpy(out, in, bytes);
      return true;
    case 1:
      AddPredictions(in, above, channels, bytes, out, [](Pixel left, Pixel, Pixel) HWY_ATTR { return left; });
      return true;
    case 2:
      for (size_t at = 0; at < bytes; at += kFilterSlack)
        hn::StoreU(hn::Add(hn::LoadU(block, in + at), hn::LoadU(block, above + at)), block, out + at);
      return true;
    case 3:
      AddPredictions(in, above, channels, bytes, out, [](Pixel left, Pixel up, Pixel) HWY_ATTR {
        return hn::ShiftRight<1>(hn::Add(left, up));
      });
      return true;
    case 4:
      AddPredictions(in, above, channels, bytes, out,
                     [](Pixel left, Pixel up, Pixel corner) HWY_ATTR { return Paeth(left, up, corner); });
      return true;
    default:
      return false;
  }
}

#endif

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardpack {

HWY_EXPORT(CanUnfilterKernel);
HWY_EXPORT(UnfilterKernel);

bool CanUnfilter() { return HWY_DYNAMIC_DISPATCH(CanUnfilterKernel)(); }

bool Unfilter(const uint8_t* filtered, const uint8_t* above, int channels, size_t bytes, uint8_t* out) {
  return HWY_DYNAMIC_DISPATCH(UnfilterKernel)(filtered, above, channels, bytes, out);
}

}  // namespace shardpack
#endif
