#pragma once

#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "common/codec/codec.h"
#include "common/codec/seek_points/seek_point_decoder.h"
#include "common/image/resize.h"
#include "common/image/rgb_buffer.h"
#include "reader/cpu/canvas.h"
#include "reader/fill/renderer.h"

namespace shardpack {

// Decodes an image once, and takes each view of it through its operations. Use one for each thread.
class Transformer {
 public:
  absl::StatusOr<ImageHeader> ReadHeader(std::string_view encoded);

  // `targets` has, for each view, null or a place where the caller would like the result.
  absl::Status Transform(const ImageJob& job, std::span<uint8_t* const> targets);
  // After Transform: a view as packed RGB, which the caller may change. It need not be at the target.
  uint8_t* pixels(int view) const { return views_[view].pixels; }

  // Carries out a mask's job.
  absl::Status TransformMask(const ImageJob& job);

  // Of all that grows with the size of an image.
  void FreeMemory();

  bool used_seek_points() const { return used_seek_points_; }  // In the last Transform.

 private:
  struct View {
    // Gives the resizer the first operations, which it carries out while the image is decoded.
    void Prepare(ImageSize image, std::span<const Operation> operations);
    void Feed(const RgbView& strip, int x, int y);

    std::span<const Operation> rest;  // The operations that the resizer leaves to the canvas.
    ImageSize resized;
    Box needed;
    Resizer resizer;
    Canvas canvas{Canvas::Content::kRgb};
    uint8_t* pixels = nullptr;
  };

  ImageDecoder decoder_, mask_decoder_;
  const char* open_ = nullptr;  // The image whose header decoder_ has read last.
  SeekPointDecoder seek_point_decoder_;
  bool used_seek_points_ = false;
  RgbBuffer upright_;
  std::deque<View> views_;
  Canvas mask_{Canvas::Content::kMask}, wide_mask_{Canvas::Content::kWideMask};
};

}  // namespace shardpack
