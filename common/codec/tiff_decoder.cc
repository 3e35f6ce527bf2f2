// The first page of a TIFF, through libtiff. Only the strips or tiles under the box are decoded.
#include <algorithm>

#include "common/codec/format_decoder.h"
#include "common/codec/tiff_file.h"
#include "common/codec/tiff_pixels.h"

namespace shardpack {
namespace {

// The most bytes that one stored byte can stand for, or 0 if the codec has no useful bound.
uint64_t MaxRatio(uint16_t compression) {
  switch (compression) {
    case COMPRESSION_NONE:
      return 1;
    case COMPRESSION_PACKBITS:
      return 64;
    case COMPRESSION_LZW:
      return kMaxLzwRatio;
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE:
      return kMaxDeflateRatio;
    default:
      return 0;
  }
}

// The strips or tiles of a page. A strip is a tile as wide as the image.
struct Tiling {
  explicit Tiling(const TiffFile& file) : tiled(TIFFIsTiled(file.get()) != 0) {
    const auto image_height = file.Tag<uint32_t>(TIFFTAG_IMAGELENGTH, 0);
    width = file.Tag<uint32_t>(tiled ? TIFFTAG_TILEWIDTH : TIFFTAG_IMAGEWIDTH, 0);
    height = tiled ? file.Tag<uint32_t>(TIFFTAG_TILELENGTH, 0)
                   : std::min(file.Tag<uint32_t>(TIFFTAG_ROWSPERSTRIP, image_height), image_height);
    row_bytes = tiled ? TIFFTileRowSize64(file.get()) : TIFFScanlineSize64(file.get());
    bytes = tiled ? TIFFTileSize64(file.get()) : TIFFStripSize64(file.get());
  }

  bool tiled;
  int64_t width, height;
  uint64_t row_bytes, bytes;  // Of one plane, decoded.
};

class TiffDecoder final : public FormatDecoder {
 public:
  absl::StatusOr<ImageInfo> Open(std::string_view bytes) override {
    bytes_ = bytes;
    const TiffFile file(bytes);
    if (file.get() == nullptr) return file.Failure();
    const auto width = file.Tag<uint32_t>(TIFFTAG_IMAGEWIDTH, 0),
               height = file.Tag<uint32_t>(TIFFTAG_IMAGELENGTH, 0);
    RETURN_IF_ERROR(CheckSize(width, height));
    image_ = {0, 0, static_cast<int>(width), static_cast<int>(height)};
    RETURN_IF_ERROR(CheckLayout(file));
    const int orientation = file.Tag<uint16_t>(TIFFTAG_ORIENTATION, 1);
    return ImageInfo{ImageFormat::kTiff, "tiff", image_.width, image_.height,
                     orientation >= 1 && orientation <= 8 ? orientation : 1};
  }

  absl::StatusOr<RgbView> Decode(const Box& box, RgbBuffer& buffer) override {
    buffer.Reset(box.width, box.height);
    RETURN_IF_ERROR(Read(box, box, buffer));
    return buffer.view();
  }

  absl::StatusOr<RgbView> DecodeValues(const Box& box, RgbBuffer& buffer) override {
    buffer.Reset(box.width, box.height);
    RETURN_IF_ERROR(Read(box, box, buffer, true));
    return buffer.view();
  }

  absl::Status Check(const Box& last_pixel, RgbBuffer& buffer) override {
    buffer.Reset(last_pixel.width, last_pixel.height);
    return Read(image_, last_pixel, buffer);
  }

 private:
  absl::Status CheckLayout(const TiffFile& file) const {
    constexpr uint64_t kMaxTileBytes = 4 * kMaxImagePixels, kMaxPageBytes = 8 * kMaxTileBytes;
    const auto compression = file.Tag<uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (!TIFFIsCODECConfigured(compression)) {
      return Unsupported("TIFF images with compression %d are not supported", compression);
    }
    const TiffPixels pixels(file);
    char reason[1024] = "";
    if (!pixels.convertible() && !TIFFRGBAImageOK(file.get(), reason)) {
      return Unsupported("this kind of TIFF is not supported (%s)", reason);
    }

    const Tiling tiling(file);
    if (tiling.bytes == 0 || tiling.row_bytes == 0) return file.Failure();
    RETURN_IF_ERROR(CheckSize(tiling.width, tiling.height));
    if (tiling.bytes > kMaxTileBytes / std::max(pixels.planes(), 1)) {
      return Unsupported("the TIFF is too large: one strip or tile has over %d bytes", kMaxTileBytes);
    }
    // Tiles may be far wider than the image, pixels may have any number of channels, and all may share data.
    const uint64_t tiles = tiling.tiled ? TIFFNumberOfTiles(file.get()) : TIFFNumberOfStrips(file.get());
    if (tiles > kMaxPageBytes / tiling.bytes) {
      return Unsupported("the TIFF is too large: its strips or tiles have over %d bytes in all",
                         kMaxPageBytes);
    }
    const uint64_t ratio = MaxRatio(compression);
    const uint64_t least_bytes = std::max(tiling.bytes, tiling.row_bytes * image_.height);
    if (ratio != 0 && least_bytes > ratio * bytes_.size()) return Truncated(ImageFormat::kTiff);
    return absl::OkStatus();
  }

  // Decodes the tiles under `area`, and keeps the pixels of `box`, which lies within it.
  absl::Status Read(const Box& area, const Box& box, RgbBuffer& buffer, bool as_values = false) const {
    const TiffFile file(bytes_);
    if (file.get() == nullptr) return file.Failure();
    const TiffPixels pixels(file, as_values ? std::nullopt : background);
    if (!pixels.convertible()) return ReadConvertedByLibtiff(file, box, buffer);

    const Tiling tiling(file);
    Scratch<uint8_t> memory;
    uint8_t* tile = memory.Reserve(tiling.bytes * pixels.planes());
    for (int64_t top = area.y - area.y % tiling.height; top < area.y + area.height; top += tiling.height) {
      for (int64_t left = area.x - area.x % tiling.width; left < area.x + area.width; left += tiling.width) {
        for (int plane = 0; plane < pixels.planes(); ++plane) {
          RETURN_IF_ERROR(ReadTile(file, tiling, left, top, plane, tile + plane * tiling.bytes));
        }
        const int64_t x = std::max<int64_t>(left, box.x);
        const int64_t count = std::min<int64_t>(left + tiling.width, box.x + box.width) - x;
        const int64_t bottom = std::min<int64_t>(top + tiling.height, box.y + box.height);
        for (int64_t y = std::max<int64_t>(top, box.y); y < bottom && count > 0; ++y) {
          const uint8_t* row = tile + (y - top) * tiling.row_bytes;
          uint8_t* out = buffer.row(y - box.y) + 3 * (x - box.x);
          if (!as_values || !pixels.has_one_channel()) {
            pixels.Convert(row, tiling.bytes, x - left, count, out);
          } else if (!pixels.CopyValues(row, x - left, count, out)) {
            return Unsupported("the mask holds values other than the whole numbers from 0 to 255");
          }
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadTile(const TiffFile& file, const Tiling& tiling, uint32_t left, uint32_t top, int plane,
                        uint8_t* out) const {
    TIFF* tiff = file.get();
    const auto room = static_cast<tmsize_t>(tiling.bytes);
    // With libdeflate, libtiff accepts a stream that is too long without writing all of the tile.
    std::memset(out, 0, tiling.bytes);
    const tmsize_t bytes =
        tiling.tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), out, room)
                     : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), out, room);
    const int64_t rows = std::min<int64_t>(tiling.height, image_.height - top);
    if (bytes < static_cast<tmsize_t>(rows * tiling.row_bytes) || file.complained()) return file.Failure();
    return absl::OkStatus();
  }

  // For subsampled YCbCr, the old JPEG scheme, Lab and other rarities.
  absl::Status ReadConvertedByLibtiff(const TiffFile& file, const Box& box, RgbBuffer& buffer) const {
    Scratch<uint32_t> memory;
    uint32_t* abgr = memory.Reserve(static_cast<size_t>(image_.width) * image_.height);
    // Asking for the file's own orientation leaves the pixels as they are stored.
    const int orientation = file.Tag<uint16_t>(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    if (!TIFFReadRGBAImageOriented(file.get(), image_.width, image_.height, abgr, orientation, 1) ||
        file.complained()) {
      return file.Failure();
    }
    for (int y = 0; y < box.height; ++y) {
      const uint32_t* row = abgr + static_cast<size_t>(box.y + y) * image_.width + box.x;
      for (int x = 0; x < box.width; ++x) std::memcpy(buffer.row(y) + 3 * x, row + x, 3);
    }
    return absl::OkStatus();
  }

  std::string_view bytes_;
  Box image_;
};

}  // namespace

std::unique_ptr<FormatDecoder> MakeTiffDecoder() { return std::make_unique<TiffDecoder>(); }

}  // namespace shardpack
