// Recognises, checks and decodes images, by their content and never by their name.
//
// Errors are Damaged or Unsupported, and say what is wrong. The caller adds the file and the remedy.
// Any bytes are safe to pass.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include "common/base/status.h"
#include "common/image/image.h"

namespace shardpack {

// The numbers are stored in indexes.
enum class ImageFormat : uint8_t {
  kJpeg = 1,
  kPng = 2,
  kWebp = 3,
  kTiff = 4,
  kGif = 5,
  kBmp = 6,
  kPnm = 7,
  kAvif = 8
};

const char* FormatName(ImageFormat format);  // "JPEG"

// A JPEG with more scans is Unsupported, because a small file could otherwise take very long to decode.
inline constexpr int kMaxJpegScans = 500;

struct ImageInfo {
  ImageFormat format = ImageFormat::kJpeg;
  const char* extension = "jpg";  // jpg, png, webp, avif, tiff, gif, bmp, ppm, pgm or pbm.
  int width = 0, height = 0;      // As stored, whatever the orientation.
  int orientation = 1;            // EXIF, 1 to 8.

  ImageSize size() const { return {width, height}; }
};

// Keeps its buffers from one image to the next. Use one per thread.
class ImageDecoder {
 public:
  ImageDecoder();
  ~ImageDecoder();

  // Makes Check and Decode go on where Pillow does: past corrupt data in a JPEG, though not past the end of
  // the file. Check then also ignores the PNG checksums that decoding does not need.
  void set_lenient(bool lenient);

  // Makes Decode blend this colour in behind the transparent pixels of a PNG, WebP, AVIF, GIF or TIFF.
  void set_background(const std::optional<std::array<uint8_t, 3>>& colour);

  // Reads the header alone. The bytes must outlive the calls below, which work on this image.
  absl::StatusOr<ImageInfo> Open(std::string_view bytes);

  // Checks all of the image's data. If that passes, Decode succeeds for any box in the image.
  absl::Status Check();

  // The pixels in `box`, as Pillow's convert("RGB") gives them, valid until the next call.
  absl::StatusOr<RgbView> Decode(const Box& box);

  // Like Decode of the whole image, but the palette indices or unscaled greys of a GIF, TIFF or BMP stand in
  // each channel.
  absl::StatusOr<RgbView> DecodeValues();

  // Closes the image, and frees the buffers that grow with its size.
  void FreeMemory();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardpack
