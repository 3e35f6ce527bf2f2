// Part of kernels.cc: what all kernels share.

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Vectors are capped at 256 bits, so that wider processors run the same widths as the tests do.
constexpr size_t kMaxBytes = 32, kMaxSlots = kMaxBytes / 4;
static_assert(3 * kMaxBytes <= kRasterSlack);

using Bytes = hn::CappedTag<uint8_t, kMaxBytes>;
using Floats = hn::CappedTag<float, kMaxSlots>;
using Ints = hn::Rebind<int32_t, Floats>;
using Words = hn::Rebind<uint32_t, Floats>;
using Levels = hn::Rebind<uint8_t, Floats>;
using ByteVec = hn::Vec<Bytes>;
using FloatVec = hn::Vec<Floats>;
using IntVec = hn::Vec<Ints>;
using WordVec = hn::Vec<Words>;

HWY_INLINE FloatVec Float(float value) { return hn::Set(Floats(), value); }
HWY_INLINE IntVec Int(int32_t value) { return hn::Set(Ints(), value); }
HWY_INLINE FloatVec ToFloats(IntVec value) { return hn::ConvertTo(Floats(), value); }

HWY_INLINE IntVec LoadInts(const uint8_t* levels) {
  return hn::PromoteTo(Ints(), hn::LoadU(Levels(), levels));
}
HWY_INLINE FloatVec LoadFloats(const uint8_t* levels) { return ToFloats(LoadInts(levels)); }

// Truncate and Nearest take values that fit. The stores clamp to 0 to 255. Loads and stores touch one level
// or pixel for each lane, and nothing beyond.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

// Highway's own forms of these take longer than the arithmetic between them.
HWY_INLINE IntVec Truncate(FloatVec value) { return IntVec{_mm256_cvttps_epi32(value.raw)}; }
HWY_INLINE IntVec Nearest(FloatVec value) { return IntVec{_mm256_cvtps_epi32(value.raw)}; }

HWY_INLINE void StoreInts(IntVec value, uint8_t* levels) {
  const __m128i shorts =
      _mm_packs_epi32(_mm256_castsi256_si128(value.raw), _mm256_extracti128_si256(value.raw, 1));
  _mm_storel_epi64(reinterpret_cast<__m128i_u*>(levels), _mm_packus_epi16(shorts, shorts));
}

HWY_INLINE void LoadPixels(const uint8_t* rgb, IntVec& red, IntVec& green, IntVec& blue) {
  const __m256i halves = _mm256_loadu2_m128i(reinterpret_cast<const __m128i_u*>(rgb + 8),
                                             reinterpret_cast<const __m128i_u*>(rgb));
  const auto channel = [halves](int first) HWY_ATTR {
    // A byte of a shuffle that has its top bit set gives 0.
    const IntVec places{_mm256_setr_epi32(0, 3, 6, 9, 4, 7, 10, 13)};
    return IntVec{_mm256_shuffle_epi8(halves, hn::Add(places, Int(first - 256)).raw)};
  };
  red = channel(0);
  green = channel(1);
  blue = channel(2);
}

HWY_INLINE void StorePixels(IntVec red, IntVec green, IntVec blue, uint8_t* rgb) {
  const __m256i by_channel =
      _mm256_packus_epi16(_mm256_packs_epi32(red.raw, green.raw), _mm256_packs_epi32(blue.raw, blue.raw));
  const __m128i order = _mm_setr_epi8(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11, 0, 0, 0, 0);
  const __m256i by_pixel = _mm256_shuffle_epi8(by_channel, _mm256_broadcastsi128_si256(order));
  const __m128i low = _mm256_castsi256_si128(by_pixel), high = _mm256_extracti128_si256(by_pixel, 1);
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(rgb), _mm_blend_epi32(low, _mm_slli_si128(high, 12), 0b1000));
  _mm_storel_epi64(reinterpret_cast<__m128i_u*>(rgb + 16), _mm_srli_si128(high, 4));
}

#else

HWY_INLINE IntVec Truncate(FloatVec value) { return hn::ConvertTo(Ints(), value); }
HWY_INLINE IntVec Nearest(FloatVec value) { return hn::NearestInt(value); }

// Some versions of Highway wrap values from 2^15 up.
HWY_INLINE hn::Vec<Levels> ToLevels(IntVec value) { return hn::DemoteTo(Levels(), hn::Min(value, Int(255))); }

HWY_INLINE void StoreInts(IntVec value, uint8_t* levels) { hn::StoreU(ToLevels(value), Levels(), levels); }

HWY_INLINE void LoadPixels(const uint8_t* rgb, IntVec& red, IntVec& green, IntVec& blue) {
  hn::Vec<Levels> first, second, third;
  hn::LoadInterleaved3(Levels(), rgb, first, second, third);
  red = hn::PromoteTo(Ints(), first);
  green = hn::PromoteTo(Ints(), second);
  blue = hn::PromoteTo(Ints(), third);
}

HWY_INLINE void StorePixels(IntVec red, IntVec green, IntVec blue, uint8_t* rgb) {
  hn::StoreInterleaved3(ToLevels(red), ToLevels(green), ToLevels(blue), Levels(), rgb);
}

#endif

// These two round down, as Pillow does.
HWY_INLINE void StoreFloats(FloatVec value, uint8_t* levels) { StoreInts(Truncate(value), levels); }

HWY_INLINE void StorePixels(FloatVec red, FloatVec green, FloatVec blue, uint8_t* rgb) {
  StorePixels(Truncate(red), Truncate(green), Truncate(blue), rgb);
}

// Pillow's blend. A fused multiply-add would round differently.
HWY_INLINE FloatVec Blend(FloatVec from, FloatVec to, FloatVec factor) {
  return hn::Add(from, hn::Mul(factor, hn::Sub(to, from)));
}

// Long computations run stage by stage over this many pixels, so that the processor can overlap more vectors.
constexpr size_t kRunPixels = 512;

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
