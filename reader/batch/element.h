// What each element of a batch holds and where it lies. The GPU kernel is made of these functions,
// and the host's vector kernels give the same bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "reader/batch/tensor_format.h"

#ifdef __CUDACC__
#define SHARDPACK_HOST_DEVICE __host__ __device__
#else
#define SHARDPACK_HOST_DEVICE
#endif

namespace shardpack {

// A TensorFormat as kernels take it. Offsets and scales must be finite, so that no element is a NaN.
struct Conversion {
  explicit Conversion(const TensorFormat& format)
      : pixels(format.pixels()), dtype(format.dtype), layout(format.layout) {
    for (int channel = 0; channel < 3; ++channel) {
      offset[channel] = format.mean[channel] * 255.0f;
      scale[channel] = 1.0f / (format.std[channel] * 255.0f);
    }
  }

  // Whether packed RGB is already the result.
  bool IsIdentity() const { return dtype == shardread::DType::kUint8 && layout == shardread::Layout::kNHWC; }

  size_t pixels;  // In one image.
  shardread::DType dtype;
  shardread::Layout layout;
  float offset[3], scale[3];
};

// A subtraction and then a multiplication: no compiler can fuse those into one rounding.
SHARDPACK_HOST_DEVICE inline float Normalize(uint8_t level, float offset, float scale) {
  return (static_cast<float>(level) - offset) * scale;
}

SHARDPACK_HOST_DEVICE inline uint32_t FloatBits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof(bits));
  return bits;
}

// value / 2^shift, to the nearest integer and on a tie to the even one.
SHARDPACK_HOST_DEVICE inline uint32_t ShiftRounding(uint32_t value, uint32_t shift) {
  return (value + (1u << (shift - 1)) - 1 + ((value >> shift) & 1)) >> shift;
}

SHARDPACK_HOST_DEVICE inline uint16_t BFloat16Bits(float value) {
  return static_cast<uint16_t>(ShiftRounding(FloatBits(value), 16));
}

inline constexpr uint32_t kHalfInfinity = 0x7C00;
inline constexpr uint32_t kHalfRebias = 112u << 23;     // The exponent biases are 127 and 15.
inline constexpr uint32_t kHalfMinNormal = 113u << 23;  // 2^-14, as a float's bits.

SHARDPACK_HOST_DEVICE inline uint16_t HalfBits(float value) {
  const uint32_t sign = (FloatBits(value) >> 16) & 0x8000;
  const uint32_t magnitude = FloatBits(value) & 0x7FFFFFFF;
  uint32_t half = 0;
  if (magnitude >= kHalfMinNormal) {
    half = ShiftRounding(magnitude - kHalfRebias, 13);
    if (half > kHalfInfinity) half = kHalfInfinity;
  } else if (const uint32_t shift = 126 - (magnitude >> 23); shift <= 24) {
    half = ShiftRounding((magnitude & 0x7FFFFF) | 0x800000, shift);  // A subnormal, in units of 2^-24.
  }
  return static_cast<uint16_t>(sign | half);
}

// Counted in elements from the start of the image.
SHARDPACK_HOST_DEVICE inline size_t ElementIndex(const Conversion& conversion, size_t pixel, int channel) {
  return conversion.layout == shardread::Layout::kNCHW ? channel * conversion.pixels + pixel
                                                       : pixel * 3 + channel;
}

SHARDPACK_HOST_DEVICE inline void StoreElement(shardread::DType dtype, uint8_t level, float offset,
                                               float scale, void* out, size_t index) {
  const float value = Normalize(level, offset, scale);
  switch (dtype) {
    case shardread::DType::kUint8:
      static_cast<uint8_t*>(out)[index] = level;
      break;
    case shardread::DType::kFloat32:
      static_cast<float*>(out)[index] = value;
      break;
    case shardread::DType::kFloat16:
      static_cast<uint16_t*>(out)[index] = HalfBits(value);
      break;
    case shardread::DType::kBFloat16:
      static_cast<uint16_t*>(out)[index] = BFloat16Bits(value);
      break;
  }
}

// Converts one pixel of one image. `rgb` and `out` both point to the start of image 0.
SHARDPACK_HOST_DEVICE inline void ConvertPixel(const Conversion& conversion, const uint8_t* rgb, void* out,
                                               size_t image, size_t pixel) {
  const size_t first = image * conversion.pixels * 3;
  for (int channel = 0; channel < 3; ++channel) {
    StoreElement(conversion.dtype, rgb[first + pixel * 3 + channel], conversion.offset[channel],
                 conversion.scale[channel], out, first + ElementIndex(conversion, pixel, channel));
  }
}

}  // namespace shardpack
