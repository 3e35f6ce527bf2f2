// PNG through libpng. Gamma and colour profiles are ignored, as Pillow ignores them.
#include <png.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <new>

#include "common/codec/exif.h"
#include "common/codec/format_decoder.h"
#include "common/codec/plain_png.h"
#include "common/codec/png_chunks.h"

namespace shardpack {
namespace {

std::string_view FindExif(std::string_view png) {
  for (PngChunks chunks(png); chunks.Next();) {
    if (chunks.type() == "eXIf") return chunks.data();
  }
  return {};
}

// One pass over a file.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : rest_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, Fail, Warn)),
        info_(png_create_info_struct(png_)) {
    if (info_ != nullptr) return;
    png_destroy_read_struct(&png_, nullptr, nullptr);
    throw std::bad_alloc();
  }
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  absl::Status ReadHeader() {
    return Run([&] {
      png_set_read_fn(png_, this, Read);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Skips text, profiles and the like without inflating them.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
    });
  }

  int width() const { return static_cast<int>(png_get_image_width(png_, info_)); }
  int height() const { return static_cast<int>(png_get_image_height(png_, info_)); }
  uint64_t stored_bytes() const { return uint64_t{png_get_rowbytes(png_, info_)} * height(); }

  // Puts rows `top` to `top + count - 1` in `buffer`. Reading the image's last row checks its sums.
  absl::Status ReadRows(int top, int count, RgbBuffer& buffer, bool with_alpha = false) {
    buffer.Reset(with_alpha ? CeilDiv(4 * width(), 3) : width(), count);
    return Run([&] {
      ConvertToRgb(with_alpha);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      for (int pass = 1; pass <= passes; ++pass) {
        const int end = pass == passes ? top + count : height();
        for (int y = 0; y < end; ++y) {
          png_read_row(png_, y >= top && y < top + count ? buffer.row(y - top) : nullptr, nullptr);
        }
      }
    });
  }

  // libpng only warns of a wrong Adler-32 sum if it meets it after the last row.
  bool has_wrong_sum() const { return has_wrong_sum_; }

  bool holds_colours() const {
    return png_get_color_type(png_, info_) == PNG_COLOR_TYPE_RGB ||
           png_get_color_type(png_, info_) == PNG_COLOR_TYPE_RGBA;
  }
  bool has_alpha() const {
    return (png_get_color_type(png_, info_) & PNG_COLOR_MASK_ALPHA) != 0 ||
           png_get_valid(png_, info_, PNG_INFO_tRNS) != 0;
  }
  size_t value_bytes() const { return png_get_bit_depth(png_, info_) == 16 ? 2 : 1; }

  // For a palette or grey image: writes value_bytes() bytes for each pixel to `out`.
  absl::Status ReadValues(uint8_t* out) {
    return Run([&] {
      png_set_packing(png_);
      png_set_strip_alpha(png_);
      // An index such as 255 for "ignore" may lie beyond the palette.
      png_set_check_for_invalid_index(png_, 0);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      for (int pass = 0; pass < passes; ++pass) {
        for (int y = 0; y < height(); ++y) png_read_row(png_, out + y * value_bytes() * width(), nullptr);
      }
    });
  }

 private:
  // A failure jumps out of `calls`, which must hold nothing with a destructor.
  template <typename Calls>
  absl::Status Run(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) {
      return truncated_ ? Truncated(ImageFormat::kPng) : Corrupt(ImageFormat::kPng, message_);
    }
    calls();
    return absl::OkStatus();
  }

  void ConvertToRgb(bool with_alpha) {
    // Pillow keeps the high byte of 16-bit colour, but clips 16-bit grey to almost pure white.
    if (png_get_color_type(png_, info_) == PNG_COLOR_TYPE_GRAY) {
      png_set_scale_16(png_);
    } else {
      png_set_strip_16(png_);
    }
    png_set_expand(png_);
    if (!with_alpha) png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
  }

  static void Read(png_structp png, png_bytep out, size_t count) {
    auto* reader = static_cast<PngReader*>(png_get_io_ptr(png));
    reader->truncated_ = count > reader->rest_.size();
    if (reader->truncated_) png_longjmp(png, 1);
    std::memcpy(out, reader->rest_.data(), count);
    reader->rest_.remove_prefix(count);
  }

  static void Fail(png_structp png, const char* message) {
    auto* reader = static_cast<PngReader*>(png_get_error_ptr(png));
    std::snprintf(reader->message_, sizeof(reader->message_), "%s", message);
    png_longjmp(png, 1);
  }

  static void Warn(png_structp png, const char* message) {
    if (std::strstr(message, "incorrect data check") != nullptr || std::strstr(message, "ADLER32") != nullptr)
      static_cast<PngReader*>(png_get_error_ptr(png))->has_wrong_sum_ = true;
  }

  std::string_view rest_;
  bool truncated_ = false, has_wrong_sum_ = false;
  char message_[128] = "";
  png_structp png_;
  png_infop info_;
};

class PngDecoder final : public FormatDecoder {
 public:
  absl::StatusOr<ImageInfo> Open(std::string_view bytes) override {
    bytes_ = bytes;
    PngReader reader(bytes);
    RETURN_IF_ERROR(reader.ReadHeader());
    RETURN_IF_ERROR(CheckSize(reader.width(), reader.height()));
    if (reader.stored_bytes() > kMaxDeflateRatio * bytes.size()) return Truncated(ImageFormat::kPng);
    has_alpha_ = reader.has_alpha();
    return ImageInfo{ImageFormat::kPng, "png", reader.width(), reader.height(),
                     ExifOrientation(FindExif(bytes))};
  }

  absl::StatusOr<RgbView> Decode(const Box& box, RgbBuffer& buffer) override {
    const bool blends = background && has_alpha_;
    if (plain_.Decode(bytes_, box, blends ? background : std::nullopt, buffer)) return buffer.view();
    PngReader reader(bytes_);
    RETURN_IF_ERROR(reader.ReadHeader());
    RETURN_IF_ERROR(reader.ReadRows(box.y, box.height, buffer, blends));
    for (int y = 0; blends && y < box.height; ++y)
      FlattenRow(buffer.row(y), reader.width(), background, buffer.row(y));
    return buffer.view().Crop({box.x, 0, box.width, box.height});
  }

  absl::Status Check(const Box& last_pixel, RgbBuffer& buffer) override {
    PngReader reader(bytes_);
    RETURN_IF_ERROR(reader.ReadHeader());
    RETURN_IF_ERROR(reader.ReadRows(last_pixel.y, 1, buffer));
    if (lenient_) return absl::OkStatus();
    if (reader.has_wrong_sum()) return Corrupt(ImageFormat::kPng, "its pixels fail their checksum");
    // libpng has checked the pixels' chunks, but it forgives the optional ones.
    for (PngChunks chunks(bytes_); chunks.Next();) {
      if (chunks.type() != "IDAT" && !chunks.is_intact())
        return Corrupt(ImageFormat::kPng, "a chunk fails its checksum");
    }
    return absl::OkStatus();
  }

  void set_lenient(bool lenient) override { lenient_ = lenient; }

 private:
  PlainPngDecoder plain_;
  std::string_view bytes_;
  bool lenient_ = false, has_alpha_ = false;
};

}  // namespace

std::unique_ptr<FormatDecoder> MakePngDecoder() { return std::make_unique<PngDecoder>(); }

absl::StatusOr<std::optional<Mask>> DecodePngValues(std::string_view bytes) {
  PngReader reader(bytes);
  RETURN_IF_ERROR(reader.ReadHeader());
  if (reader.holds_colours()) return std::nullopt;
  const size_t pixels = static_cast<size_t>(reader.width()) * reader.height();
  Mask mask{reader.width(), reader.height(), std::vector<uint8_t>(pixels * reader.value_bytes())};
  mask.value_bytes = reader.value_bytes();
  RETURN_IF_ERROR(reader.ReadValues(mask.values.data()));
  return mask;
}

}  // namespace shardpack
