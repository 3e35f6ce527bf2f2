#include "common/image/resize_kernels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>

// Highway compiles this file once for each vector unit.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/image/resize_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

// After foreach_target.h.
#include "common/image/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

constexpr int32_t kRounding = 1 << (kWeightBits - 1);

#if HWY_TARGET == HWY_SCALAR

// Computes one output sample. `sample(tap)` gives each input sample.
template <typename Sample>
uint8_t Weigh(const int32_t* weights, int taps, Sample sample) {
  const auto dot = [&](int32_t halves, int tap) {
    return static_cast<int16_t>(halves) * sample(tap) + (halves >> 16) * sample(tap + 1);
  };
  int32_t sum = kRounding;
  for (int tap = 0; tap + 1 < taps; tap += 2) {
    sum += dot(weights[tap], tap) * (1 << kLowHalfBits) + dot(weights[tap + 1], tap);
  }
  if (taps % 2 != 0) sum += weights[taps - 1] * sample(taps - 1);
  return static_cast<uint8_t>(std::clamp(sum >> kWeightBits, 0, 255));
}

void ResizeRowsKernel(const AxisWeights& weights, std::span<const RowJob> rows) {
  for (const RowJob& row : rows) {
    for (int x = 0; x < weights.outputs(); ++x) {
      for (int channel = 0; channel < 3; ++channel) {
        const uint8_t* source = row.source + 3 * weights.first()[x] + channel;
        row.out[3 * x + channel] =
            Weigh(weights.packed(x), weights.max_taps(), [&](int tap) { return source[3 * tap]; });
      }
    }
  }
}

void BlendRowsKernel(const uint8_t* const* rows, const int32_t* weights, int taps, size_t bytes,
                     uint8_t* out) {
  for (size_t i = 0; i < bytes; ++i) out[i] = Weigh(weights, taps, [&](int tap) { return rows[tap][i]; });
}

#else

// In the horizontal pass, each 16-byte block holds a different row, so the rows share positions and weights.
using BlockRows = std::array<RowJob, kVectorBytes / 16>;

constexpr uint8_t kZero = 0x80;  // As a shuffle index.

HWY_INLINE Bytes Shuffle(Bytes bytes, const uint8_t (&indices)[16]) {
  return hn::TableLookupBytesOr0(bytes, hn::LoadDup128(d8, indices));
}

// Weighted samples, added up. The weights' high halves have a sum of their own, which is shifted only once.
template <typename S>
class Total {
 public:
  HWY_INLINE Total() : high_(hn::Zero(hn::DFromV<S>())), low_(hn::Set(hn::DFromV<S>(), kRounding)) {}

  // Each 32-bit lane of `pairs` holds two 16-bit samples.
  template <typename V>
  HWY_INLINE void AddPair(V pairs, const int32_t* weights) {
    high_ = hn::Add(high_, Dot(pairs, weights[0]));
    low_ = hn::Add(low_, Dot(pairs, weights[1]));
  }

  // Each 32-bit lane of `samples` holds one sample.
  template <typename V>
  HWY_INLINE void AddSingle(V samples, int32_t weight) {
    low_ = hn::Add(low_, hn::Mul(As<int32_t>(samples), hn::Set(hn::DFromV<S>(), weight)));
  }

  HWY_INLINE S Sum() const { return hn::Add(hn::ShiftLeft<kLowHalfBits>(high_), low_); }

 private:
  S high_, low_;
};

// Drops the fraction and clamps. Each block gets four bytes from `a`, then `b`, `c` and `d`.
template <typename S>
HWY_INLINE VectorOf<uint8_t, S> ToBytes(S a, S b, S c, S d) {
  return NarrowWords(NarrowSums(hn::ShiftRight<kWeightBits>(a), hn::ShiftRight<kWeightBits>(b)),
                     NarrowSums(hn::ShiftRight<kWeightBits>(c), hn::ShiftRight<kWeightBits>(d)));
}

template <size_t kRows>
HWY_INLINE auto LoadRows(const RowJob* rows, ptrdiff_t at) {
  constexpr hn::FixedTag<uint8_t, 16 * kRows> all;
  if constexpr (kRows == 1) {
    return hn::LoadU(all, rows->source + at);
  } else {
    return hn::Combine(all, LoadRows<kRows / 2>(rows + kRows / 2, at), LoadRows<kRows / 2>(rows, at));
  }
}

template <size_t kRows, typename V>
HWY_INLINE void StoreRows(V bytes, const RowJob* rows, ptrdiff_t at) {
  if constexpr (kRows == 1) {
    hn::StoreU(bytes, hn::DFromV<V>(), rows->out + at);
  } else {
    constexpr hn::Half<hn::DFromV<V> > half;
    StoreRows<kRows / 2>(hn::LowerHalf(half, bytes), rows, at);
    StoreRows<kRows / 2>(hn::UpperHalf(half, bytes), rows + kRows / 2, at);
  }
}

// Shuffles that spread the channels of an RGB pixel, or of two neighbours, over 32-bit lanes.
template <uint8_t kAt>
alignas(16) constexpr uint8_t kPixel[16] = {kAt,     kZero, kZero, kZero, kAt + 1, kZero, kZero, kZero,
                                            kAt + 2, kZero, kZero, kZero, kZero,   kZero, kZero, kZero};
template <uint8_t kAt>
alignas(16) constexpr uint8_t kPixelPair[16] = {kAt,     kZero, kAt + 3, kZero, kAt + 1, kZero,
                                                kAt + 4, kZero, kAt + 2, kZero, kAt + 5, kZero,
                                                kZero,   kZero, kZero,   kZero};

// The R, G and B sums of one output pixel. A load holds five taps; all but the last load use four.
HWY_INLINE Sums WeighPixel(const BlockRows& rows, ptrdiff_t at, const int32_t* weights, int taps) {
  Total<Sums> sums;
  for (; taps > 5; taps -= 4, weights += 4, at += 12) {
    const Bytes pixels = LoadRows<kVectorBytes / 16>(rows.data(), at);
    sums.AddPair(Shuffle(pixels, kPixelPair<0>), weights);
    sums.AddPair(Shuffle(pixels, kPixelPair<6>), weights + 2);
  }
  const Bytes pixels = LoadRows<kVectorBytes / 16>(rows.data(), at);
  if (taps == 1) sums.AddSingle(Shuffle(pixels, kPixel<0>), weights[0]);
  if (taps >= 2) sums.AddPair(Shuffle(pixels, kPixelPair<0>), weights);
  if (taps == 3) sums.AddSingle(Shuffle(pixels, kPixel<6>), weights[2]);
  if (taps >= 4) sums.AddPair(Shuffle(pixels, kPixelPair<6>), weights + 2);
  if (taps == 5) sums.AddSingle(Shuffle(pixels, kPixel<12>), weights[4]);
  return sums.Sum();
}

// Here and below, kTaps is the number of taps, or 0 for a number known only at run time.
template <int kTaps>
void ResizeRowsWith(const AxisWeights& axis, const BlockRows& given) {
  alignas(16) static constexpr uint8_t kCloseGaps[16] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0};
  const int taps = kTaps != 0 ? kTaps : axis.max_taps();
  const int32_t* weights = axis.packed(0);
  const int32_t* const first = axis.first();
  const BlockRows rows = given;  // A copy, which the stores cannot alias.
  for (int x = 0, end = axis.outputs(); x < end; x += kPixelGroup, weights += kPixelGroup * taps) {
    const auto pixel = [&](int i) HWY_ATTR {
      return WeighPixel(rows, ptrdiff_t{3} * first[x + i], weights + i * taps, taps);
    };
    const Bytes pixels = Shuffle(ToBytes(pixel(0), pixel(1), pixel(2), pixel(3)), kCloseGaps);
    StoreRows<kVectorBytes / 16>(pixels, rows.data(), ptrdiff_t{3} * x);
  }
}

void ResizeRowsKernel(const AxisWeights& weights, std::span<const RowJob> rows) {
  static constexpr decltype(&ResizeRowsWith<0>) kByTaps[] = {
      ResizeRowsWith<0>, ResizeRowsWith<1>, ResizeRowsWith<2>, ResizeRowsWith<3>, ResizeRowsWith<4>,
      ResizeRowsWith<5>, ResizeRowsWith<6>, ResizeRowsWith<7>, ResizeRowsWith<8>, ResizeRowsWith<9>};
  const auto resize = kByTaps[weights.max_taps() < std::ssize(kByTaps) ? weights.max_taps() : 0];
  BlockRows some;
  for (size_t done = 0; done < rows.size(); done += some.size()) {
    for (size_t i = 0; i < some.size(); ++i) some[i] = rows[std::min(done + i, rows.size() - 1)];
    resize(weights, some);
  }
}

HWY_INLINE Bytes BlendVector(const uint8_t* const* rows, const int32_t* weights, int taps, size_t at) {
  Total<Sums> a, b, c, d;
  int tap = 0;
  for (; tap + 1 < taps; tap += 2) {
    const Bytes even = hn::LoadU(d8, rows[tap] + at), odd = hn::LoadU(d8, rows[tap + 1] + at);
    const Bytes lower = hn::InterleaveLower(d8, even, odd), upper = hn::InterleaveUpper(d8, even, odd);
    a.AddPair(Widen<false>(lower), weights + tap);
    b.AddPair(Widen<true>(lower), weights + tap);
    c.AddPair(Widen<false>(upper), weights + tap);
    d.AddPair(Widen<true>(upper), weights + tap);
  }
  if (tap < taps) {
    const Bytes last = hn::LoadU(d8, rows[tap] + at);
    const Bytes lower = As<uint8_t>(Widen<false>(last)), upper = As<uint8_t>(Widen<true>(last));
    a.AddSingle(Widen<false>(lower), weights[tap]);
    b.AddSingle(Widen<true>(lower), weights[tap]);
    c.AddSingle(Widen<false>(upper), weights[tap]);
    d.AddSingle(Widen<true>(upper), weights[tap]);
  }
  return ToBytes(a.Sum(), b.Sum(), c.Sum(), d.Sum());
}

// `out` aliases nothing, which lets the row pointers and weights stay in registers.
template <int kTaps>
void BlendRowsWith(const uint8_t* const* rows, const int32_t* weights, int taps, size_t bytes,
                   uint8_t* HWY_RESTRICT out) {
  if (kTaps != 0) taps = kTaps;
  // The last vector overlaps the one before it.
  const size_t last = bytes - kVectorBytes;
  for (size_t at = 0; at < last; at += kVectorBytes)
    hn::StoreU(BlendVector(rows, weights, taps, at), d8, out + at);
  hn::StoreU(BlendVector(rows, weights, taps, last), d8, out + last);
}

void BlendRowsKernel(const uint8_t* const* rows, const int32_t* weights, int taps, size_t bytes,
                     uint8_t* out) {
  static constexpr decltype(&BlendRowsWith<0>) kByTaps[] = {BlendRowsWith<0>, BlendRowsWith<1>,
                                                            BlendRowsWith<2>, BlendRowsWith<3>,
                                                            BlendRowsWith<4>, BlendRowsWith<5>};
  const auto blend = kByTaps[taps < std::ssize(kByTaps) ? taps : 0];
  if (bytes >= kVectorBytes) return blend(rows, weights, taps, bytes, out);
  uint8_t whole[kVectorBytes];
  blend(rows, weights, taps, kVectorBytes, whole);
  std::memcpy(out, whole, bytes);
}

#endif

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardpack {

HWY_EXPORT(ResizeRowsKernel);
HWY_EXPORT(BlendRowsKernel);

void ResizeRows(const AxisWeights& weights, std::span<const RowJob> rows) {
  HWY_DYNAMIC_DISPATCH(ResizeRowsKernel)(weights, rows);
}

void BlendRows(const uint8_t* const* rows, const int32_t* weights, int taps, size_t bytes, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(BlendRowsKernel)(rows, weights, taps, bytes, out);
}

}  // namespace shardpack
#endif
