// The pixels that a Canvas hands to its operations.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/base/bytes.h"
#include "common/image/image.h"

namespace shardpack {

// Kernels work in whole vectors, and may read and write this many bytes past a Raster or a KernelBuffer.
inline constexpr size_t kRasterSlack = 256;
static_assert(kRasterSlack >= kImageSlack);

// Packed rows, owned by someone else.
struct Raster {
  uint8_t* data = nullptr;
  int width = 0, height = 0, channels = 3;

  ImageSize size() const { return {width, height}; }
  size_t pixels() const { return static_cast<size_t>(width) * height; }
  size_t stride() const { return static_cast<size_t>(width) * channels; }
  size_t bytes() const { return stride() * height; }
  uint8_t* row(int y) const { return data + y * stride(); }
  uint8_t* at(int x, int y) const { return row(y) + static_cast<size_t>(x) * channels; }
};

// Memory that starts on a cache line, and is kept from one use to the next.
template <typename T>
class KernelBuffer {
 public:
  // The contents are undefined.
  T* Reserve(size_t count) {
    // One huge image must not pin its memory for the rest of the run.
    const bool much = count * sizeof(T) > kMuch;
    if (holds_much_ && !much) memory_ = {};
    holds_much_ = much;
    T* start = memory_.Reserve(count + (kCacheLine + kRasterSlack) / sizeof(T));
    return start + -reinterpret_cast<uintptr_t>(start) % kCacheLine / sizeof(T);
  }

 private:
  static constexpr size_t kCacheLine = 64, kMuch = size_t{64} << 20;

  Scratch<T> memory_;
  bool holds_much_ = false;
};

}  // namespace shardpack
