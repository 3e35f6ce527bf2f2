#include "common/codec/png_mask.h"

#include <png.h>

#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <new>
#include <vector>

namespace shardpack {
namespace {

class MaskResizer {
 public:
  MaskResizer(std::string_view png, int width, int height)
      : rest_(png),
        width_(width),
        height_(height),
        reader_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, Fail, Ignore)),
        writer_(png_create_write_struct(PNG_LIBPNG_VER_STRING, this, Fail, Ignore)),
        read_info_(png_create_info_struct(reader_)),
        write_info_(png_create_info_struct(writer_)) {}
  ~MaskResizer() {
    png_destroy_read_struct(&reader_, &read_info_, nullptr);
    png_destroy_write_struct(&writer_, &write_info_);
  }
  MaskResizer(const MaskResizer&) = delete;
  MaskResizer& operator=(const MaskResizer&) = delete;

  absl::StatusOr<std::string> Run() {
    if (read_info_ == nullptr || write_info_ == nullptr) throw std::bad_alloc();
    // A failure jumps out of the calls below, which hold nothing with a destructor.
    if (setjmp(failure_) != 0) return Damaged("the PNG is corrupt (%s)", message_);
    png_set_read_fn(reader_, this, Read);
    png_set_user_limits(reader_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_keep_unknown_chunks(reader_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(reader_, read_info_);
    WriteHeader();
    ReadPixels();
    WritePixels();
    return std::move(out_);
  }

 private:
  static size_t Under(size_t position, size_t to, size_t from) {
    return (2 * position + 1) * from / (2 * to);
  }

  void WriteHeader() {
    png_set_write_fn(writer_, this, Write, [](png_structp) {});
    png_set_user_limits(writer_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // An index such as 255 for "ignore" may lie beyond the palette.
    png_set_check_for_invalid_index(writer_, 0);
    png_set_IHDR(writer_, write_info_, width_, height_, png_get_bit_depth(reader_, read_info_),
                 png_get_color_type(reader_, read_info_), PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_colorp palette = nullptr;
    png_bytep alphas = nullptr;
    png_color_16p clear = nullptr;
    int count = 0;
    if (png_get_PLTE(reader_, read_info_, &palette, &count) != 0)
      png_set_PLTE(writer_, write_info_, palette, count);
    if (png_get_tRNS(reader_, read_info_, &alphas, &count, &clear) != 0)
      png_set_tRNS(writer_, write_info_, alphas, count, clear);
    png_write_info(writer_, write_info_);
  }

  // Keeps only the rows that are needed, with at least a byte for each pixel.
  void ReadPixels() {
    png_set_packing(reader_);
    const int passes = png_set_interlace_handling(reader_);
    png_read_update_info(reader_, read_info_);
    row_bytes_ = png_get_rowbytes(reader_, read_info_);
    const size_t rows = png_get_image_height(reader_, read_info_);
    if (height_ > rows) png_error(reader_, "it is smaller than the size asked for");
    pixels_.resize(row_bytes_ * height_);
    for (int pass = 0; pass < passes; ++pass) {
      for (size_t y = 0, kept = 0; y < rows; ++y) {
        const bool is_needed = kept < height_ && Under(kept, height_, rows) == y;
        png_read_row(reader_, is_needed ? &pixels_[row_bytes_ * kept++] : nullptr, nullptr);
      }
    }
  }

  void WritePixels() {
    png_set_packing(writer_);
    const size_t columns = png_get_image_width(reader_, read_info_), pixel_bytes = row_bytes_ / columns;
    row_.resize(pixel_bytes * width_);
    for (size_t y = 0; y < height_; ++y) {
      for (size_t x = 0; x < width_; ++x) {
        std::memcpy(&row_[x * pixel_bytes],
                    &pixels_[y * row_bytes_ + Under(x, width_, columns) * pixel_bytes], pixel_bytes);
      }
      png_write_row(writer_, row_.data());
    }
    png_write_end(writer_, nullptr);
  }

  static void Read(png_structp png, png_bytep out, size_t count) {
    std::string_view& rest = static_cast<MaskResizer*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "it is truncated");
    std::memcpy(out, rest.data(), count);
    rest.remove_prefix(count);
  }

  static void Write(png_structp png, png_bytep bytes, size_t count) {
    static_cast<MaskResizer*>(png_get_io_ptr(png))->out_.append(reinterpret_cast<const char*>(bytes), count);
  }

  static void Fail(png_structp png, const char* message) {
    auto* self = static_cast<MaskResizer*>(png_get_error_ptr(png));
    std::snprintf(self->message_, sizeof(self->message_), "%s", message);
    std::longjmp(self->failure_, 1);
  }

  static void Ignore(png_structp, const char*) {}

  std::string_view rest_;
  const size_t width_, height_;
  png_structp reader_, writer_;
  png_infop read_info_, write_info_;
  std::jmp_buf failure_ = {};
  char message_[128] = "";
  size_t row_bytes_ = 0;
  std::vector<uint8_t> pixels_, row_;
  std::string out_;
};

}  // namespace

absl::StatusOr<std::string> ResizePngMask(std::string_view png, int width, int height) {
  return MaskResizer(png, width, height).Run();
}

}  // namespace shardpack
