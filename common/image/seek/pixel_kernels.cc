#include "common/image/seek/pixel_kernels.h"

// Highway compiles this file once for each vector unit.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/image/seek/pixel_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

bool HasKernels() { return HWY_TARGET != HWY_SCALAR; }

#if HWY_TARGET == HWY_SCALAR

// Highway wants a function for every target.
void InverseDctKernel(int16_t*, int, const int16_t*, uint8_t*, size_t) { HWY_ABORT("no vector unit"); }
void UpsampleRowKernel(const uint8_t*, const uint8_t*, int, uint8_t*) { HWY_ABORT("no vector unit"); }
void ConvertRowKernel(const uint8_t*, const uint8_t*, const uint8_t*, int, uint8_t*) {
  HWY_ABORT("no vector unit");
}

#else

namespace hn = hwy::HWY_NAMESPACE;

// A vector is one or two lanes of 16 bytes, and the steps keep to their lanes.
#undef SHARDPACK_TWO_LANES
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
#define SHARDPACK_TWO_LANES 1
#else
#define SHARDPACK_TWO_LANES 0
#endif

constexpr int kVectorBytes = SHARDPACK_TWO_LANES ? 32 : 16;
constexpr hn::FixedTag<uint8_t, kVectorBytes> d8;
constexpr hn::FixedTag<int16_t, kVectorBytes / 2> d16;
constexpr hn::FixedTag<int32_t, kVectorBytes / 4> d32;
using Bytes = hn::Vec<decltype(d8)>;
using Words = hn::Vec<decltype(d16)>;
using Sums = hn::Vec<decltype(d32)>;

// Both saturate, and fill each lane from `a`'s and then `b`'s. Highway 1.0 has no such operation.
HWY_INLINE Words Narrow(Sums a, Sums b) {
#if SHARDPACK_TWO_LANES
  return Words{_mm256_packs_epi32(a.raw, b.raw)};
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return Words{_mm_packs_epi32(a.raw, b.raw)};
#else
  const hn::Half<decltype(d16)> half;
  return hn::Combine(d16, hn::DemoteTo(half, b), hn::DemoteTo(half, a));
#endif
}

HWY_INLINE Bytes Narrow(Words a, Words b) {
#if SHARDPACK_TWO_LANES
  return Bytes{_mm256_packus_epi16(a.raw, b.raw)};
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return Bytes{_mm_packus_epi16(a.raw, b.raw)};
#else
  const hn::Half<decltype(d8)> half;
  return hn::Combine(d8, hn::DemoteTo(half, b), hn::DemoteTo(half, a));
#endif
}

// Interleaves the lower or the upper halves of each lane, in units of D's.
template <bool kUpper, typename D, typename V>
HWY_INLINE V Zip(D d, V a, V b) {
  const auto x = hn::BitCast(d, a), y = hn::BitCast(d, b);
  return hn::BitCast(hn::DFromV<V>(), kUpper ? hn::InterleaveUpper(d, x, y) : hn::InterleaveLower(d, x, y));
}

template <bool kUpper>
HWY_INLINE Words Widen(Bytes bytes) {
  return hn::BitCast(d16, Zip<kUpper>(d8, bytes, hn::Zero(d8)));
}

// Each two neighbouring words, weighted and added.
HWY_INLINE Sums Dot(Words pairs, int16_t first, int16_t second) {
  const Words weights = hn::BitCast(d16, hn::Set(d32, static_cast<uint16_t>(first) + second * 65536));
  Sums odd = hn::Zero(d32);
  const Sums even = hn::ReorderWidenMulAccumulate(d32, pairs, weights, hn::Zero(d32), odd);
  return hn::RearrangeToOddPlusEven(even, odd);
}

// The 8-point transform of Loeffler, Ligtenberg and Moschytz in 13 fractional bits, multiplied out.
// That changes no result, since nothing is rounded before the end.
template <bool kUpper, int kShift, int kOffset>
HWY_INLINE void TransformHalf(const Words (&in)[8], Sums (&out)[8]) {
  const Words in04 = Zip<kUpper>(d16, in[0], in[4]), in26 = Zip<kUpper>(d16, in[2], in[6]);
  const Words in13 = Zip<kUpper>(d16, in[1], in[3]), in57 = Zip<kUpper>(d16, in[5], in[7]);
  const Sums rounding = hn::Set(d32, (2 * kOffset + 1) << (kShift - 1));
  const Sums sum = hn::Add(Dot(in04, 8192, 8192), rounding),
             difference = hn::Add(Dot(in04, 8192, -8192), rounding);
  const Sums outer = Dot(in26, 10703, 4433), inner = Dot(in26, 4433, -10704);
  const auto mirror = [&](int i, Sums even, Sums odd) HWY_ATTR {
    out[i] = hn::ShiftRight<kShift>(hn::Add(even, odd));
    out[7 - i] = hn::ShiftRight<kShift>(hn::Sub(even, odd));
  };
  mirror(0, hn::Add(sum, outer), hn::Add(Dot(in13, 11363, 9633), Dot(in57, 6437, 2260)));
  mirror(1, hn::Add(difference, inner), hn::Add(Dot(in13, 9633, -2259), Dot(in57, -11362, -6436)));
  mirror(2, hn::Sub(difference, inner), hn::Add(Dot(in13, 6437, -11362), Dot(in57, 2261, 9633)));
  mirror(3, hn::Sub(sum, outer), hn::Add(Dot(in13, 2260, -6436), Dot(in57, 9633, -11363)));
}

template <int kShift, int kOffset>
HWY_INLINE void Transform(Words (&rows)[8]) {
  Sums lower[8], upper[8];
  TransformHalf<false, kShift, kOffset>(rows, lower);
  TransformHalf<true, kShift, kOffset>(rows, upper);
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) rows[i] = Narrow(lower[i], upper[i]);
}

// Three of these transpose the 8 x 8 block that lies in each lane of the rows.
template <typename D, typename V, size_t kCount>
HWY_INLINE void Riffle(D d, V (&rows)[kCount]) {
  V mixed[kCount];
#pragma GCC unroll 4
  for (size_t i = 0; i < kCount / 2; ++i) {
    mixed[2 * i] = Zip<false>(d, rows[i], rows[i + kCount / 2]);
    mixed[2 * i + 1] = Zip<true>(d, rows[i], rows[i + kCount / 2]);
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i) rows[i] = mixed[i];
}

// Each lane holds two rows of its block.
HWY_INLINE void StoreTwoRows(Bytes rows, uint8_t* out, size_t stride) {
#if SHARDPACK_TWO_LANES
  rows = Bytes{_mm256_permute4x64_epi64(rows.raw, 0xD8)};
#endif
  const hn::Half<decltype(d8)> half;
  hn::StoreU(hn::LowerHalf(half, rows), half, out);
  hn::StoreU(hn::UpperHalf(half, rows), half, out + stride);
}

HWY_INLINE void InverseDctVector(int16_t* coefficients, const int16_t* quantizer, uint8_t* out,
                                 size_t stride) {
  Words rows[8];
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) {
    rows[i] = hn::Mul(hn::Load(d16, coefficients + 16 * i), hn::LoadDup128(d16, quantizer + 8 * i));
    hn::Store(hn::Zero(d16), d16, coefficients + 16 * i);
  }
  Transform<11, 0>(rows);
  Riffle(d16, rows);
  Riffle(d16, rows);
  Riffle(d16, rows);
  Transform<18, 128>(rows);
  Bytes samples[] = {Narrow(rows[0], rows[1]), Narrow(rows[2], rows[3]), Narrow(rows[4], rows[5]),
                     Narrow(rows[6], rows[7])};
  Riffle(d8, samples);
  Riffle(d8, samples);
  Riffle(d8, samples);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) StoreTwoRows(samples[i], out + 2 * i * stride, stride);
}

void InverseDctKernel(int16_t* coefficients, int pairs, const int16_t* quantizer, uint8_t* out,
                      size_t stride) {
  for (; pairs > 0; --pairs, coefficients += 128, out += 16) {
    for (int x = 0; x < 16; x += kVectorBytes / 2)
      InverseDctVector(coefficients + x, quantizer, out + x, stride);
  }
}

HWY_INLINE Words LoadWide(const uint8_t* samples) {
  return hn::PromoteTo(d16, hn::LoadU(hn::Half<decltype(d8)>(), samples));
}

HWY_INLINE Words Triple(Words words) { return hn::Add(words, hn::Add(words, words)); }

template <bool kBlendsRows>
HWY_INLINE void Upsample(const uint8_t* near, const uint8_t* far, int count, uint8_t* out) {
  constexpr int kShift = kBlendsRows ? 4 : 2;
  // The halves round differently, so that they do not all lean one way.
  const Words left_rounding = hn::Set(d16, kBlendsRows ? 8 : 1),
              right_rounding = hn::Set(d16, kBlendsRows ? 7 : 2);
  const auto column = [&](int x) HWY_ATTR {
    return kBlendsRows ? hn::Add(Triple(LoadWide(near + x)), LoadWide(far + x)) : LoadWide(near + x);
  };
  for (int x = 0; x < count; x += kVectorBytes / 2) {
    const Words own = Triple(column(x));
    const Words left = hn::ShiftRight<kShift>(hn::Add(hn::Add(own, column(x - 1)), left_rounding));
    const Words right = hn::ShiftRight<kShift>(hn::Add(hn::Add(own, column(x + 1)), right_rounding));
    hn::StoreU(hn::BitCast(d8, hn::Or(left, hn::ShiftLeft<8>(right))), d8, out + 2 * x);
  }
}

void UpsampleRowKernel(const uint8_t* near, const uint8_t* far, int count, uint8_t* out) {
  far != nullptr ? Upsample<true>(near, far, count, out) : Upsample<false>(near, far, count, out);
}

// chroma * factor / 65536, rounded.
HWY_INLINE Words Scale(Words chroma, int16_t factor) {
  return hn::ShiftRight<1>(
      hn::Add(hn::MulHigh(hn::Add(chroma, chroma), hn::Set(d16, factor)), hn::Set(d16, 1)));
}

struct Colour {
  Words red, green, blue;
};

// JFIF's factors 1.402, -0.34414, -0.71414 and 1.772, each split into a whole part and one that fits 16 bits.
template <bool kUpper>
HWY_INLINE Colour Convert(Bytes luma, Bytes blue, Bytes red) {
  const Words y = Widen<kUpper>(luma), middle = hn::Set(d16, 128);
  const Words cb = hn::Sub(Widen<kUpper>(blue), middle), cr = hn::Sub(Widen<kUpper>(red), middle);
  const auto green = [](Words pairs) HWY_ATTR {
    return hn::ShiftRight<16>(hn::Add(Dot(pairs, -22554, 18734), hn::Set(d32, 1 << 15)));
  };
  return {hn::Add(hn::Add(y, cr), Scale(cr, 26345)),
          hn::Add(hn::Sub(y, cr), Narrow(green(Zip<false>(d16, cb, cr)), green(Zip<true>(d16, cb, cr)))),
          hn::Add(hn::Add(y, hn::Add(cb, cb)), Scale(cb, -14942))};
}

void ConvertRowKernel(const uint8_t* y, const uint8_t* cb, const uint8_t* cr, int count, uint8_t* rgb) {
  for (int x = 0; x < count; x += kVectorBytes, rgb += 3 * kVectorBytes) {
    const Bytes luma = hn::LoadU(d8, y + x);
    if (cb == nullptr) {
      hn::StoreInterleaved3(luma, luma, luma, d8, rgb);
      continue;
    }
    const Bytes blue = hn::LoadU(d8, cb + x), red = hn::LoadU(d8, cr + x);
    const Colour a = Convert<false>(luma, blue, red), b = Convert<true>(luma, blue, red);
    hn::StoreInterleaved3(Narrow(a.red, b.red), Narrow(a.green, b.green), Narrow(a.blue, b.blue), d8, rgb);
  }
}

#endif

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardpack {

HWY_EXPORT(HasKernels);
HWY_EXPORT(InverseDctKernel);
HWY_EXPORT(UpsampleRowKernel);
HWY_EXPORT(ConvertRowKernel);

bool HasPixelKernels() { return HWY_DYNAMIC_DISPATCH(HasKernels)(); }

void InverseDct(int16_t* coefficients, int pairs, const int16_t* quantizer, uint8_t* out, size_t stride) {
  HWY_DYNAMIC_DISPATCH(InverseDctKernel)(coefficients, pairs, quantizer, out, stride);
}

void UpsampleRow(const uint8_t* near, const uint8_t* far, int count, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(UpsampleRowKernel)(near, far, count, out);
}

void ConvertRow(const uint8_t* y, const uint8_t* cb, const uint8_t* cr, int count, uint8_t* rgb) {
  HWY_DYNAMIC_DISPATCH(ConvertRowKernel)(y, cb, cr, count, rgb);
}

}  // namespace shardpack
#endif
