// Netpbm's bitmaps, greymaps and pixmaps (P1 to P6), as text or binary.
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "common/codec/format_decoder.h"

namespace shardpack {
namespace {

// Decimal numbers between white space and comments.
class Numbers {
 public:
  explicit Numbers(std::string_view text) : rest_(text) {}

  std::optional<int64_t> Next(int max_digits = 10) {
    while (!rest_.empty() && (IsSpace(rest_[0]) || rest_[0] == '#')) SkipSeparator();
    int64_t value = 0;
    int digits = 0;
    for (; digits < max_digits && !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; ++digits) {
      value = 10 * value + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return digits > 0 ? std::optional(value) : std::nullopt;
  }

  // Skips one character, or a comment with the end of its line.
  void SkipSeparator() {
    const size_t last = rest_.starts_with('#') ? rest_.find_first_of("\r\n") : 0;
    rest_.remove_prefix(last < rest_.size() ? last + 1 : rest_.size());
  }

  // Why Next gave nothing.
  absl::Status Failure() const {
    return rest_.empty() ? Truncated(ImageFormat::kPnm) : Corrupt(ImageFormat::kPnm, "a number is missing");
  }

  std::string_view rest() const { return rest_; }

 private:
  static bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

  std::string_view rest_;
};

class PnmDecoder final : public FormatDecoder {
 public:
  absl::StatusOr<ImageInfo> Open(std::string_view bytes) override {
    constexpr const char* kExtensions[] = {"pbm", "pgm", "ppm"};
    const int kind = (bytes[1] - '1') % 3;
    is_text_ = bytes[1] <= '3';
    is_bitmap_ = kind == 0;
    channels_ = kind == 2 ? 3 : 1;

    Numbers header(bytes.substr(2));
    const std::optional<int64_t> width = header.Next(), height = header.Next();
    const std::optional<int64_t> max_value = is_bitmap_ ? 1 : header.Next();
    if (!width || !height || !max_value) return header.Failure();
    RETURN_IF_ERROR(CheckSize(*width, *height));
    if (*max_value < 1 || *max_value > 65535) return Corrupt(ImageFormat::kPnm, "invalid maximum value");
    width_ = static_cast<int>(*width);
    height_ = static_cast<int>(*height);
    max_value_ = static_cast<int>(*max_value);

    header.SkipSeparator();
    pixels_ = header.rest();
    if (pixels_.size() < LeastRowBytes() * height_) return Truncated(ImageFormat::kPnm);
    return ImageInfo{ImageFormat::kPnm, kExtensions[kind], width_, height_};
  }

  absl::StatusOr<RgbView> Decode(const Box& box, RgbBuffer& buffer) override {
    ComputeLevels();
    buffer.Reset(box.width, box.height);
    if (is_text_) {
      RETURN_IF_ERROR(DecodeText(box, buffer));
    } else {
      DecodeBinary(box, buffer);
    }
    return buffer.view();
  }

 private:
  // Exact for binary files; text needs a character or more for each sample.
  size_t LeastRowBytes() const {
    const size_t samples = static_cast<size_t>(width_) * channels_;
    if (is_text_) return samples;
    if (is_bitmap_) return CeilDiv<size_t>(samples, 8);
    return max_value_ > 255 ? 2 * samples : samples;
  }

  // Halves round to even, as in Pillow. In a bitmap, 1 is black.
  void ComputeLevels() {
    levels_.resize(max_value_ + 1);
    for (int value = 0; value <= max_value_; ++value) {
      levels_[value] = static_cast<uint8_t>(std::lrint(static_cast<double>(value) / max_value_ * 255));
    }
    if (is_bitmap_) levels_ = {255, 0};
  }

  int BinarySample(const uint8_t* row, size_t index) const {
    if (is_bitmap_) return PackedSample(row, index, 1);
    return std::min(max_value_ > 255 ? row[2 * index] << 8 | row[2 * index + 1] : row[index], max_value_);
  }

  void DecodeBinary(const Box& box, RgbBuffer& buffer) const {
    for (int y = 0; y < box.height; ++y) {
      const auto* stored = reinterpret_cast<const uint8_t*>(pixels_.data()) + (box.y + y) * LeastRowBytes();
      uint8_t* row = buffer.row(y);
      if (channels_ == 3 && max_value_ == 255) {
        std::memcpy(row, stored + 3 * box.x, size_t{3} * box.width);
        continue;
      }
      for (int i = 0; i < 3 * box.width; ++i) {
        row[i] = levels_[BinarySample(stored, channels_ == 3 ? 3 * box.x + i : box.x + i / 3)];
      }
    }
  }

  absl::Status DecodeText(const Box& box, RgbBuffer& buffer) const {
    Numbers numbers(pixels_);
    for (int y = -box.y; y < box.height; ++y) {
      for (int x = -box.x; x < width_ - box.x; ++x) {
        Rgb colour = {};
        for (int channel = 0; channel < channels_; ++channel) {
          // A bitmap's digits need no space between them.
          const std::optional<int64_t> value = is_bitmap_ ? numbers.Next(1) : numbers.Next();
          if (!value) return numbers.Failure();
          if (*value > max_value_) return Corrupt(ImageFormat::kPnm, "a value is above the maximum");
          colour[channel] = levels_[*value];
        }
        if (channels_ == 1) colour[1] = colour[2] = colour[0];
        if (y >= 0 && x >= 0 && x < box.width) StorePixel(colour, buffer.row(y), x);
      }
    }
    return absl::OkStatus();
  }

  bool is_text_ = false, is_bitmap_ = false;
  int width_ = 0, height_ = 0, channels_ = 0, max_value_ = 0;
  std::string_view pixels_;
  std::vector<uint8_t> levels_;  // The 8-bit level of each value.
};

}  // namespace

std::unique_ptr<FormatDecoder> MakePnmDecoder() { return std::make_unique<PnmDecoder>(); }

}  // namespace shardpack
