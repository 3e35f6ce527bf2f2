// What ImageDecoder asks of each format, and what the formats share.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>

#include "common/base/status.h"
#include "common/codec/codec.h"
#include "common/codec/mask.h"
#include "common/image/rgb_buffer.h"

namespace shardpack {

using Rgb = std::array<uint8_t, 3>;

// After a successful Open, the other calls may come in any order and number, also after a failure.
class FormatDecoder {
 public:
  virtual ~FormatDecoder() = default;

  // See ImageDecoder::set_lenient.
  virtual void set_lenient(bool /*lenient*/) {}

  // Reads the header. It must call CheckSize before it uses the image's size for anything.
  virtual absl::StatusOr<ImageInfo> Open(std::string_view bytes) = 0;

  // `box` is inside the image and not empty. The result lies in `buffer`.
  virtual absl::StatusOr<RgbView> Decode(const Box& box, RgbBuffer& buffer) = 0;

  // See ImageDecoder::DecodeValues.
  virtual absl::StatusOr<RgbView> DecodeValues(const Box& box, RgbBuffer& buffer) {
    return Decode(box, buffer);
  }

  // Checks all of the image's data. The default decodes the last pixel, which reads everything before it.
  virtual absl::Status Check(const Box& last_pixel, RgbBuffer& buffer) {
    return Decode(last_pixel, buffer).status();
  }

  std::optional<Rgb> background;  // See ImageDecoder::set_background.
};

std::unique_ptr<FormatDecoder> MakeJpegDecoder();
std::unique_ptr<FormatDecoder> MakePngDecoder();
std::unique_ptr<FormatDecoder> MakeWebpDecoder();
std::unique_ptr<FormatDecoder> MakeTiffDecoder();
std::unique_ptr<FormatDecoder> MakeGifDecoder();
std::unique_ptr<FormatDecoder> MakeBmpDecoder();
std::unique_ptr<FormatDecoder> MakePnmDecoder();
std::unique_ptr<FormatDecoder> MakeAvifDecoder();

// The palette indices or grey values of a PNG that has been opened; nothing if it holds colours. Values of
// two bytes are big-endian.
absl::StatusOr<std::optional<Mask>> DecodePngValues(std::string_view bytes);

// Limits each side, because in a very thin image one row and a resize's weights outweigh the pixels.
inline constexpr int64_t kMaxImageSide = 1 << 20;

inline absl::Status CheckSize(int64_t width, int64_t height) {
  if (width <= 0 || height <= 0) return Damaged("the header gives a size of %d x %d pixels", width, height);
  if (width > kMaxImagePixels / height) {
    return Unsupported("the image is too large: %d x %d pixels, and the limit is %d in all", width, height,
                       kMaxImagePixels);
  }
  if (width > kMaxImageSide || height > kMaxImageSide) {
    return Unsupported("the image is too long: %d x %d pixels, and the limit is %d a side", width, height,
                       kMaxImageSide);
  }
  return absl::OkStatus();
}

inline absl::Status Truncated(ImageFormat format) {
  return Damaged("the %s is truncated", FormatName(format));
}

inline absl::Status Corrupt(ImageFormat format, const char* cause) {
  return Damaged("the %s is corrupt (%s)", FormatName(format), cause);
}

// The most bytes that one compressed byte can stand for. With these, a header that promises more
// than its file can hold is refused before memory is set aside for it.
inline constexpr uint64_t kMaxDeflateRatio = 1032, kMaxLzwRatio = 4096;

using Palette = std::array<Rgb, 256>;

// Shows each index as the grey of that level.
inline Palette GreyPalette() {
  Palette palette;
  for (size_t i = 0; i < palette.size(); ++i) palette[i].fill(static_cast<uint8_t>(i));
  return palette;
}

inline void StorePixel(const Rgb& colour, uint8_t* row, size_t x) {
  std::memcpy(row + 3 * x, colour.data(), 3);
}

// As Pillow pastes a pixel through its alpha.
inline Rgb Over(const Rgb& background, const uint8_t* colour, uint8_t alpha) {
  Rgb blend{};
  for (int i = 0; i < 3; ++i) {
    const int sum = colour[i] * alpha + background[i] * (255 - alpha) + 128;
    blend[i] = ((sum >> 8) + sum) >> 8;
  }
  return blend;
}

// Takes a row of RGBA to RGB, which may be in the same place. Without a background, alpha is ignored.
inline void FlattenRow(const uint8_t* rgba, size_t count, const std::optional<Rgb>& background,
                       uint8_t* rgb) {
  for (size_t x = 0; x < count; ++x, rgba += 4)
    StorePixel(
        background && rgba[3] != 255 ? Over(*background, rgba, rgba[3]) : Rgb{rgba[0], rgba[1], rgba[2]}, rgb,
        x);
}

inline void FillImage(const Rgb& colour, RgbBuffer& buffer) {
  const RgbView image = buffer.view();
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) StorePixel(colour, buffer.row(y), x);
  }
}

// Sample `index` of a row of 1, 2, 4 or 8-bit samples that starts at the most significant bit.
inline uint8_t PackedSample(const uint8_t* row, size_t index, int bits) {
  const size_t bit = index * bits;
  return (row[bit / 8] >> (8 - bits - bit % 8)) & ((1 << bits) - 1);
}

// One channel of CMYK as RGB, from the light that its ink and the black ink let through.
inline uint8_t ThroughInks(uint8_t colour, uint8_t black) { return (colour * black + 127) / 255; }

}  // namespace shardpack
