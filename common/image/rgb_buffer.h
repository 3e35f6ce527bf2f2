#pragma once

#include <cstddef>
#include <cstdint>

#include "common/base/bytes.h"
#include "common/image/image.h"

namespace shardpack {

// Owns the memory of one RGB image at a time, with the kImageSlack bytes that an RgbView needs after it.
class RgbBuffer {
 public:
  // Sets the size and leaves the pixels undefined. Earlier views become invalid.
  void Reset(int width, int height) {
    width_ = width;
    height_ = height;
    stride_ = CeilDiv(size_t{3} * width, kRowAlignment) * kRowAlignment;
    const size_t bytes = kRowOffset + stride_ * height + kImageSlack;
    // One huge image must not pin its memory for the rest of the run.
    if (holds_much_ && bytes <= kMuch) memory_ = {};
    holds_much_ = bytes > kMuch;
    memory_.Reserve(bytes);
  }

  uint8_t* row(int y) { return memory_.data() + kRowOffset + y * stride_; }
  size_t stride() const { return stride_; }
  RgbView view() const { return {memory_.data() + kRowOffset, width_, height_, stride_}; }

 private:
  // Rows never start on a vector boundary. libjpeg-turbo writes aligned rows with stores that bypass the
  // cache, and the resize would then have to fetch them back from memory.
  static constexpr size_t kRowAlignment = 16, kRowOffset = 8;
  static constexpr size_t kMuch = size_t{64} << 20;

  Scratch<uint8_t> memory_;
  int width_ = 0, height_ = 0;
  size_t stride_ = 0;
  bool holds_much_ = false;
};

}  // namespace shardpack
