// The first image of a GIF, through giflib.
#include <gif_lib.h>

#include <algorithm>
#include <span>
#include <vector>

#include "common/codec/format_decoder.h"

namespace shardpack {
namespace {

// Rows `first`, `first + step` and so on.
struct RowPass {
  int first, step;
};
constexpr RowPass kInOrder[] = {{0, 1}};
constexpr RowPass kInterlaced[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}};

// One pass over a file.
class GifReader {
 public:
  explicit GifReader(std::string_view bytes) : rest_(bytes), gif_(DGifOpen(this, Read, &open_error_)) {}
  ~GifReader() {
    if (gif_ != nullptr) DGifCloseFile(gif_, nullptr);
  }
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;

  // Reads up to the first frame's pixels.
  absl::Status ReadHeader() {
    if (gif_ == nullptr) return Failure();
    for (;;) {
      GifRecordType record = UNDEFINED_RECORD_TYPE;
      // Like Pillow, steps over stray bytes between records.
      if (DGifGetRecordType(gif_, &record) != GIF_OK && truncated_) return Failure();
      if (record == TERMINATE_RECORD_TYPE) return Corrupt(ImageFormat::kGif, "it has no frame");
      if (record == EXTENSION_RECORD_TYPE && !ReadExtension()) return Failure();
      if (record == IMAGE_DESC_RECORD_TYPE)
        return DGifGetImageDesc(gif_) == GIF_OK ? absl::OkStatus() : Failure();
    }
  }

  Box frame() const { return {gif_->Image.Left, gif_->Image.Top, gif_->Image.Width, gif_->Image.Height}; }

  // The screen grows to hold a frame that sticks out.
  int width() const { return std::max(gif_->SWidth, frame().x + frame().width); }
  int height() const { return std::max(gif_->SHeight, frame().y + frame().height); }

  // Reads the whole frame and keeps what lies in `box`.
  absl::Status ReadPixels(const Box& box, bool as_indices, const std::optional<Rgb>& background,
                          RgbBuffer& buffer) {
    Palette palette = as_indices ? GreyPalette() : Colours();
    if (background && is_transparent_ && !as_indices) palette[backdrop_] = *background;
    const Box place = frame();
    buffer.Reset(box.width, box.height);
    FillImage(palette[backdrop_], buffer);

    const int left = std::max(box.x, place.x), right = std::min(box.x + box.width, place.x + place.width);
    std::vector<GifPixelType> indices(place.width);
    using Passes = std::span<const RowPass>;
    for (const RowPass& pass : gif_->Image.Interlace ? Passes(kInterlaced) : Passes(kInOrder)) {
      for (int y = place.y + pass.first; y < place.y + place.height; y += pass.step) {
        if (DGifGetLine(gif_, indices.data(), place.width) != GIF_OK) return Failure();
        if (y < box.y || y >= box.y + box.height) continue;
        uint8_t* row = buffer.row(y - box.y);
        for (int x = left; x < right; ++x) StorePixel(palette[indices[x - place.x]], row, x - box.x);
      }
    }
    return absl::OkStatus();
  }

 private:
  bool ReadExtension() {
    int code = 0;
    GifByteType* block = nullptr;  // Its length, then its bytes.
    if (DGifGetExtension(gif_, &code, &block) != GIF_OK) return false;
    const bool has_transparency =
        code == GRAPHICS_EXT_FUNC_CODE && block != nullptr && block[0] >= 4 && (block[1] & 1) != 0;
    if (has_transparency) std::tie(backdrop_, is_transparent_) = std::pair(block[4], true);
    while (block != nullptr) {
      if (DGifGetExtensionNext(gif_, &block) != GIF_OK) return false;
    }
    return true;
  }

  Palette Colours() const {
    const ColorMapObject* map = gif_->Image.ColorMap != nullptr ? gif_->Image.ColorMap : gif_->SColorMap;
    if (map == nullptr) return GreyPalette();
    Palette palette = {};
    for (int i = 0; i < std::min<int>(map->ColorCount, palette.size()); ++i)
      palette[i] = {map->Colors[i].Red, map->Colors[i].Green, map->Colors[i].Blue};
    return palette;
  }

  absl::Status Failure() const {
    if (truncated_) return Truncated(ImageFormat::kGif);
    const char* cause = GifErrorString(gif_ != nullptr ? gif_->Error : open_error_);
    return Corrupt(ImageFormat::kGif, cause != nullptr ? cause : "invalid data");
  }

  static int Read(GifFileType* gif, GifByteType* out, int wanted) {
    auto* reader = static_cast<GifReader*>(gif->UserData);
    const size_t count = reader->rest_.copy(reinterpret_cast<char*>(out), wanted);
    reader->rest_.remove_prefix(count);
    reader->truncated_ |= static_cast<int>(count) < wanted;
    return static_cast<int>(count);
  }

  std::string_view rest_;
  bool truncated_ = false, is_transparent_ = false;
  int open_error_ = 0;
  uint8_t backdrop_ = 0;  // Around the frame Pillow shows the transparent index, or else index 0.
  GifFileType* gif_;
};

class GifDecoder final : public FormatDecoder {
 public:
  absl::StatusOr<ImageInfo> Open(std::string_view bytes) override {
    bytes_ = bytes;
    GifReader reader(bytes);
    RETURN_IF_ERROR(reader.ReadHeader());
    const Box frame = reader.frame();
    RETURN_IF_ERROR(CheckSize(frame.width, frame.height));
    RETURN_IF_ERROR(CheckSize(reader.width(), reader.height()));
    if (static_cast<uint64_t>(frame.width) * frame.height > kMaxLzwRatio * bytes.size()) {
      return Truncated(ImageFormat::kGif);
    }
    return ImageInfo{ImageFormat::kGif, "gif", reader.width(), reader.height()};
  }

  absl::StatusOr<RgbView> Decode(const Box& box, RgbBuffer& buffer) override {
    return Read(box, false, buffer);
  }
  absl::StatusOr<RgbView> DecodeValues(const Box& box, RgbBuffer& buffer) override {
    return Read(box, true, buffer);
  }

 private:
  absl::StatusOr<RgbView> Read(const Box& box, bool as_indices, RgbBuffer& buffer) const {
    GifReader reader(bytes_);
    RETURN_IF_ERROR(reader.ReadHeader());
    RETURN_IF_ERROR(reader.ReadPixels(box, as_indices, background, buffer));
    return buffer.view();
  }

  std::string_view bytes_;
};

}  // namespace

std::unique_ptr<FormatDecoder> MakeGifDecoder() { return std::make_unique<GifDecoder>(); }

}  // namespace shardpack
