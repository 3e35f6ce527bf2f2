// What the image kernels share. Include it after hwy/highway.h; it is compiled once for each vector unit.
//
// A vector is one, two or four blocks of 16 bytes. These helpers take any of those sizes, and never move data
// between blocks. On Highway's scalar target only kVectorBytes is defined, as 0.
#if defined(SHARDPACK_IMAGE_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHARDPACK_IMAGE_VECTORS_INL_H
#undef SHARDPACK_IMAGE_VECTORS_INL_H
#else
#define SHARDPACK_IMAGE_VECTORS_INL_H
#endif

#include "hwy/highway.h"

#undef SHARDPACK_VECTOR_BYTES
#if HWY_TARGET == HWY_SCALAR
#define SHARDPACK_VECTOR_BYTES 0
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define SHARDPACK_VECTOR_BYTES 64
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
#define SHARDPACK_VECTOR_BYTES 32
#else
#define SHARDPACK_VECTOR_BYTES 16
#endif

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr int kVectorBytes = SHARDPACK_VECTOR_BYTES;

#if SHARDPACK_VECTOR_BYTES != 0

inline constexpr hn::FixedTag<uint8_t, kVectorBytes> d8;
inline constexpr hn::FixedTag<int16_t, kVectorBytes / 2> d16;
inline constexpr hn::FixedTag<int32_t, kVectorBytes / 4> d32;
using Bytes = hn::Vec<decltype(d8)>;
using Words = hn::Vec<decltype(d16)>;
using Sums = hn::Vec<decltype(d32)>;

// The tag and the vector type that reinterpret V's bytes as lanes of T.
template <typename T, typename V>
using TagOf = hn::Repartition<T, hn::DFromV<V>>;
template <typename T, typename V>
using VectorOf = hn::Vec<TagOf<T, V>>;

template <typename T, typename V>
HWY_INLINE VectorOf<T, V> As(V vector) {
  return hn::BitCast(TagOf<T, V>(), vector);
}

// These two narrow with saturation. Each block gets `a`'s lanes and then `b`'s. Highway 1.0 lacks this.
template <typename V>
HWY_INLINE VectorOf<int16_t, V> NarrowSums(V a, V b) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  if constexpr (sizeof(V) == 64) return {_mm512_packs_epi32(a.raw, b.raw)};
  if constexpr (sizeof(V) == 32) return {_mm256_packs_epi32(a.raw, b.raw)};
  if constexpr (sizeof(V) == 16) return {_mm_packs_epi32(a.raw, b.raw)};
#else
  const hn::Half<TagOf<int16_t, V>> half;
  return hn::Combine(TagOf<int16_t, V>(), hn::DemoteTo(half, b), hn::DemoteTo(half, a));
#endif
}

template <typename V>
HWY_INLINE VectorOf<uint8_t, V> NarrowWords(V a, V b) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  if constexpr (sizeof(V) == 64) return {_mm512_packus_epi16(a.raw, b.raw)};
  if constexpr (sizeof(V) == 32) return {_mm256_packus_epi16(a.raw, b.raw)};
  if constexpr (sizeof(V) == 16) return {_mm_packus_epi16(a.raw, b.raw)};
#else
  const hn::Half<TagOf<uint8_t, V>> half;
  return hn::Combine(TagOf<uint8_t, V>(), hn::DemoteTo(half, b), hn::DemoteTo(half, a));
#endif
}

// Interleaves the lower or the upper halves of each block, in units of T.
template <typename T, bool kUpper, typename V>
HWY_INLINE V Zip(V a, V b) {
  const TagOf<T, V> d;
  return hn::BitCast(hn::DFromV<V>(), kUpper ? hn::InterleaveUpper(d, As<T>(a), As<T>(b))
                                             : hn::InterleaveLower(d, As<T>(a), As<T>(b)));
}

// The lower or the upper 8 bytes of each block, as words.
template <bool kUpper, typename V>
HWY_INLINE VectorOf<int16_t, V> Widen(V bytes) {
  return As<int16_t>(Zip<uint8_t, kUpper>(bytes, hn::Zero(hn::DFromV<V>())));
}

// Multiplies each two neighbouring words by the low and the high half of `factors`, and adds the products.
template <typename V>
HWY_INLINE VectorOf<int32_t, V> Dot(V pairs, int32_t factors) {
  const TagOf<int32_t, V> d;
  auto odd = hn::Zero(d);
  const auto even = hn::ReorderWidenMulAccumulate(d, As<int16_t>(pairs), As<int16_t>(hn::Set(d, factors)),
                                                  hn::Zero(d), odd);
  return hn::RearrangeToOddPlusEven(even, odd);
}

template <typename V>
HWY_INLINE VectorOf<int32_t, V> Dot(V pairs, int16_t first, int16_t second) {
  return Dot(pairs, static_cast<uint16_t>(first) + second * 65536);
}

#endif

}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
