// Windows and OS/2 bitmaps: palettes, run lengths, and 16 to 32 bits a pixel.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "common/codec/format_decoder.h"

namespace shardpack {
namespace {

enum Compression : uint32_t { kNone = 0, kRuns8 = 1, kRuns4 = 2, kMasks = 3, kMasksWithAlpha = 6 };

constexpr size_t kFileHeaderBytes = 14, kCoreHeaderBytes = 12, kInfoHeaderBytes = 40;

const uint8_t* Unsigned(std::string_view bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

uint8_t MaskedChannel(uint32_t pixel, uint32_t mask) {
  if (mask == 0) return 0;
  const int shift = std::countr_zero(mask);
  return static_cast<uint8_t>(uint64_t{(pixel & mask) >> shift} * 255 / (mask >> shift));
}

class BmpDecoder final : public FormatDecoder {
 public:
  absl::StatusOr<ImageInfo> Open(std::string_view bytes) override {
    ByteReader reader(bytes);
    reader.Bytes(10);  // The signature, and a file size that writers often get wrong.
    uint64_t pixels_at = reader.Little<uint32_t>();
    const uint64_t header_bytes = reader.Little<uint32_t>();
    if (header_bytes != kCoreHeaderBytes && header_bytes < kInfoHeaderBytes) {
      return Unsupported("BMP images with a header of %d bytes are not supported", header_bytes);
    }
    const bool core = header_bytes == kCoreHeaderBytes;
    RETURN_IF_ERROR(ReadHeader(reader, core));

    const uint64_t header_end = std::max(kFileHeaderBytes + header_bytes, bytes.size() - reader.remaining());
    if (header_end > bytes.size()) return Truncated(ImageFormat::kBmp);
    const size_t entry_bytes = core ? 3 : 4;
    const std::string_view entries = bytes.substr(header_end, colours_ * entry_bytes);
    ReadPalette(entries, entry_bytes);

    // Some writers leave the offset out, or forget the palette in it.
    if (pixels_at <= header_end) pixels_at = header_end + entries.size();
    if (pixels_at > bytes.size()) return Truncated(ImageFormat::kBmp);
    pixels_ = bytes.substr(pixels_at);
    if (!HasRuns() && pixels_.size() < Stride() * (height_ - 1) + RowBytes())
      return Truncated(ImageFormat::kBmp);
    return ImageInfo{ImageFormat::kBmp, "bmp", width_, height_};
  }

  absl::StatusOr<RgbView> Decode(const Box& box, RgbBuffer& buffer) override {
    buffer.Reset(box.width, box.height);
    if (HasRuns()) {
      RETURN_IF_ERROR(DecodeRuns(box, buffer));
      return buffer.view();
    }
    for (int y = 0; y < box.height; ++y) {
      const uint8_t* stored = Unsigned(pixels_) + Flipped(box.y + y) * Stride();
      uint8_t* row = buffer.row(y);
      for (int x = 0; x < box.width; ++x) StorePixel(PixelAt(stored, box.x + x), row, x);
    }
    return buffer.view();
  }

  absl::StatusOr<RgbView> DecodeValues(const Box& box, RgbBuffer& buffer) override {
    BmpDecoder with_greys = *this;
    with_greys.palette_ = GreyPalette();
    return with_greys.Decode(box, buffer);
  }

 private:
  absl::Status ReadHeader(ByteReader& reader, bool core) {
    const int64_t width = core ? reader.Little<uint16_t>() : reader.Little<int32_t>();
    const int64_t height = core ? reader.Little<uint16_t>() : reader.Little<int32_t>();
    reader.Bytes(2);  // Planes.
    bits_ = reader.Little<uint16_t>();
    compression_ = kNone;
    colours_ = 0;
    if (!core) {
      compression_ = reader.Little<uint32_t>();
      reader.Bytes(12);  // The size of the pixels, and the resolution.
      colours_ = reader.Little<uint32_t>();
      reader.Bytes(4);  // How many colours are important.
    }
    if (bits_ > 8) colours_ = 0;
    if (bits_ <= 8 && colours_ == 0) colours_ = size_t{1} << bits_;
    ReadMasks(reader);
    if (!reader.ok()) return Truncated(ImageFormat::kBmp);

    RETURN_IF_ERROR(CheckSize(width, std::abs(height)));
    width_ = static_cast<int>(width);
    height_ = static_cast<int>(std::abs(height));
    top_down_ = height < 0;
    if (!HasKnownLayout()) {
      return Unsupported("BMP images with %d bits a pixel and compression %d are not supported", bits_,
                         compression_);
    }
    return absl::OkStatus();
  }

  void ReadMasks(ByteReader& reader) {
    masks_ = {};
    if (HasMasks()) {
      for (uint32_t& mask : masks_) mask = reader.Little<uint32_t>();
    }
    if (masks_ != Masks{}) return;
    masks_ = bits_ == 16 ? Masks{0x7C00, 0x03E0, 0x001F} : kBlueGreenRed;
  }

  void ReadPalette(std::string_view entries, size_t entry_bytes) {
    palette_ = {};
    for (size_t i = 0; i < std::min(entries.size() / entry_bytes, palette_.size()); ++i) {
      const uint8_t* entry = Unsigned(entries) + i * entry_bytes;
      palette_[i] = {entry[2], entry[1], entry[0]};
    }
  }

  bool HasRuns() const { return compression_ == kRuns8 || compression_ == kRuns4; }
  bool HasMasks() const { return compression_ == kMasks || compression_ == kMasksWithAlpha; }
  bool HasKnownLayout() const {
    if (HasRuns()) return bits_ == (compression_ == kRuns8 ? 8 : 4);
    if (bits_ == 16 || bits_ == 24 || bits_ == 32) return compression_ == kNone || HasMasks();
    return compression_ == kNone && (bits_ == 1 || bits_ == 2 || bits_ == 4 || bits_ == 8);
  }

  size_t RowBytes() const { return CeilDiv<size_t>(static_cast<size_t>(width_) * bits_, 8); }
  size_t Stride() const { return CeilDiv<size_t>(RowBytes(), 4) * 4; }
  int Flipped(int y) const { return top_down_ ? y : height_ - 1 - y; }

  Rgb PixelAt(const uint8_t* row, size_t x) const {
    if (bits_ <= 8) return palette_[PackedSample(row, x, bits_)];
    const uint8_t* bytes = row + x * (bits_ / 8);
    if (bits_ >= 24 && masks_ == kBlueGreenRed) return {bytes[2], bytes[1], bytes[0]};
    uint32_t pixel = 0;
    std::memcpy(&pixel, bytes, bits_ / 8);
    return {MaskedChannel(pixel, masks_[0]), MaskedChannel(pixel, masks_[1]),
            MaskedChannel(pixel, masks_[2])};
  }

  // Pixels that the runs jump over get the palette's first colour.
  absl::Status DecodeRuns(const Box& box, RgbBuffer& buffer) const {
    enum Escape { kEndOfRow = 0, kEndOfImage = 1, kJump = 2 };
    FillImage(palette_[0], buffer);
    ByteReader reader(pixels_);
    int64_t x = 0;
    int y = 0;  // In stored order.
    const auto put = [&](uint8_t index) {
      const int64_t column = x++ - box.x;
      const int row = Flipped(y) - box.y;
      if (column < 0 || column >= box.width || row < 0 || row >= box.height) return;
      StorePixel(palette_[index], buffer.row(row), column);
    };

    while (y < height_ && (y < height_ - 1 || x < width_)) {
      const auto count = reader.Little<uint8_t>(), value = reader.Little<uint8_t>();
      if (!reader.ok()) break;
      if (count > 0) {
        for (int i = 0; i < count; ++i) put(PackedSample(&value, i % (8 / bits_), bits_));
      } else if (value == kEndOfRow) {
        x = 0;
        ++y;
      } else if (value == kEndOfImage) {
        break;
      } else if (value == kJump) {
        x += reader.Little<uint8_t>();
        y += reader.Little<uint8_t>();
      } else {
        const std::string_view literals = reader.Bytes(CeilDiv(value * bits_, 16) * 2);
        for (int i = 0; reader.ok() && i < value; ++i) put(PackedSample(Unsigned(literals), i, bits_));
      }
    }
    return reader.ok() ? absl::OkStatus() : Truncated(ImageFormat::kBmp);
  }

  using Masks = std::array<uint32_t, 3>;  // Red, green, blue.
  static constexpr Masks kBlueGreenRed = {0xFF0000, 0x00FF00, 0x0000FF};

  int width_ = 0, height_ = 0, bits_ = 0;
  bool top_down_ = false;
  uint32_t compression_ = kNone;
  size_t colours_ = 0;
  Masks masks_ = {};
  Palette palette_ = {};
  std::string_view pixels_;
};

}  // namespace

std::unique_ptr<FormatDecoder> MakeBmpDecoder() { return std::make_unique<BmpDecoder>(); }

}  // namespace shardpack
