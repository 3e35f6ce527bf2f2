#include "common/codec/encode.h"

#include <png.h>
#include <zlib.h>

#include "common/codec/exif.h"
#include "common/codec/jpeg_writer.h"

namespace shardpack {
namespace {

void Compress(const RgbView& image, int quality, jpeg_compress_struct& jpeg) {
  jpeg.image_width = image.width;
  jpeg.image_height = image.height;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, quality, TRUE);
  jpeg.optimize_coding = TRUE;
  jpeg_start_compress(&jpeg, TRUE);
  for (int y = 0; y < image.height; ++y) {
    auto* row = const_cast<JSAMPROW>(image.row(y));
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
}

std::string BigEndianBytes(uint32_t value, int count) {
  std::string bytes;
  while (count-- > 0) bytes += static_cast<char>(value >> (8 * count));
  return bytes;
}

}  // namespace

absl::StatusOr<std::string> EncodeJpeg(const RgbView& image, int quality) {
  if (quality < 1 || quality > 100)
    return InvalidArgument("JPEG quality runs from 1 to 100, not %d", quality);
  JpegErrors errors;
  JpegWriter writer(errors);
  if (errors.Try([&] { Compress(image, quality, writer.Create()); })) return std::move(writer).bytes();
  return InvalidArgument("cannot encode a JPEG: %s", errors.message());
}

absl::StatusOr<std::string> EncodePng(const RgbView& image) {
  if (image.width <= 0 || image.height <= 0) return InvalidArgument("cannot encode a PNG of no pixels");
  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  png.width = image.width;
  png.height = image.height;
  png.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  const auto stride = static_cast<png_int_32>(image.stride);
  if (!png_image_write_to_memory(&png, bytes.data(), &size, 0, image.pixels, stride, nullptr)) {
    return InvalidArgument("cannot encode a PNG: %s", png.message);
  }
  bytes.resize(size);
  bytes.shrink_to_fit();
  return bytes;
}

std::string WithOrientation(std::string image, int orientation) {
  using namespace std::string_literals;
  if (orientation == 1) return image;
  // A TIFF header, and a directory of one entry.
  const std::string exif =
      "MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1"s + BigEndianBytes(orientation, 2) + std::string(6, '\0');
  if (!image.starts_with("\x89PNG")) {
    constexpr size_t kAfterJfif = 20;
    const std::string block = std::string(kExifPrefix) + exif;
    return image.insert(kAfterJfif, "\xFF\xE1" + BigEndianBytes(block.size() + 2, 2) + block);
  }
  constexpr size_t kAfterHeader = 33;
  const std::string chunk = "eXIf" + exif;
  const uint32_t sum = crc32(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
  return image.insert(kAfterHeader, BigEndianBytes(exif.size(), 4) + chunk + BigEndianBytes(sum, 4));
}

}  // namespace shardpack
