#pragma once

#include <string>
#include <string_view>

#include "common/codec/codec.h"
#include "common/image/orient.h"
#include "common/image/resize.h"

namespace shardpack {

// Makes smaller copies of images and masks, which keep their EXIF orientation. Use one per thread. Errors say
// what is wrong, but not which file it is.
class Shrinker {
 public:
  // The size that torchvision's Resize(short_side) gives, or the image's own if it is no larger.
  static ImageSize SizeFor(const ImageInfo& image, int short_side);

  // Whether Mask keeps this format's values.
  static bool CanShrinkMask(ImageFormat format) {
    return format == ImageFormat::kPng || format == ImageFormat::kJpeg;
  }

  void set_lenient(bool lenient) { decoder_.set_lenient(lenient); }

  // Bicubic. JPEG, WebP and AVIF become JPEG unless they are too long for it, and the rest PNG.
  absl::StatusOr<std::string> Image(std::string_view bytes, ImageSize size, int quality);
  // Takes the nearest pixel, and always gives a PNG.
  absl::StatusOr<std::string> Mask(std::string_view bytes, ImageSize size);

 private:
  ImageDecoder decoder_;
  Resizer resizer_;
  RgbBuffer pixels_;
};

}  // namespace shardpack
