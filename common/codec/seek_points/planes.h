#pragma once

#include <array>
#include <functional>

#include "common/base/bytes.h"
#include "common/codec/seek_points/baseline_jpeg.h"
#include "common/image/image.h"

namespace shardpack {

// Takes a box's rows from top to bottom, a few at a time. They are valid only during the call.
using StripSink = std::function<void(const RgbView&)>;

// Holds the latest decoded rows of Y, Cb and Cr under a box, and converts them to RGB. The rows are kept in
// ring buffers that are small enough to stay in the cache.
class Planes {
 public:
  // The MCUs that the box's pixels depend on.
  static Box McusUnder(const BaselineJpeg& jpeg, const Box& box);

  // `jpeg` must outlive the calls below. Up to `band` rows of MCUs are written between two calls of Emit.
  void Reset(const BaselineJpeg& jpeg, const Box& box, int band);

  // Where a sample goes, in its component's coordinates. A pair of blocks may stick out of McusUnder.
  uint8_t* At(int component, int x, int y) const {
    const Plane& plane = planes_[component];
    return plane.memory + (y & plane.row_mask) * plane.stride + (x - plane.left);
  }
  size_t stride(int component) const { return planes_[component].stride; }

  // Call when all MCU rows before `mcu_row` are written. Gives the sink the pixel rows that they complete.
  void Emit(int mcu_row, const StripSink& sink);

 private:
  struct Plane {
    uint8_t* memory = nullptr;
    size_t stride = 0;
    int left = 0, row_mask = 0;
    int x_shift = 0, y_shift = 0;  // From pixels to its samples.
  };

  const uint8_t* ChromaRow(int component, int y);
  uint8_t* WithEdges(int component, int y) const;

  const BaselineJpeg* jpeg_ = nullptr;
  Box box_;
  int next_row_ = 0;
  std::array<Plane, 3> planes_;
  Scratch<uint8_t> memory_;
  std::array<uint8_t*, 3> upsampled_{};
  uint8_t* strip_ = nullptr;
  size_t strip_stride_ = 0;
};

}  // namespace shardpack
