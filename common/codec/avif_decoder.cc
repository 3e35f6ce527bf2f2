// AVIF through libavif, if the build found it. An animation gives its first frame.
#include "common/codec/format_decoder.h"

#ifdef SHARDPACK_HAVE_AVIF
#include <avif/avif.h>
#endif

namespace shardpack {
namespace {

#ifdef SHARDPACK_HAVE_AVIF

// AVIF has a quarter turn and a mirroring where other formats have EXIF's number.
int OrientationOf(const avifImage& image) {
  constexpr int kByMirrorAndTurns[3][4] = {{1, 8, 3, 6}, {4, 5, 2, 7}, {2, 7, 4, 5}};
  const auto [axis] = image.imir;  // Its name differs between versions.
  return kByMirrorAndTurns[(image.transformFlags & AVIF_TRANSFORM_IMIR) != 0 ? 1 + axis % 2 : 0]
                          [(image.transformFlags & AVIF_TRANSFORM_IROT) != 0 ? image.irot.angle % 4 : 0];
}

class AvifDecoder final : public FormatDecoder {
 public:
  absl::StatusOr<ImageInfo> Open(std::string_view bytes) override {
    decoder_.reset(avifDecoderCreate());
    if (!decoder_) throw std::bad_alloc();
    decoder_->strictFlags = AVIF_STRICT_DISABLED;  // As in Pillow.
    decoder_->ignoreExif = decoder_->ignoreXMP = AVIF_TRUE;
    RETURN_IF_ERROR(AsStatus(avifDecoderSetIOMemory(
        decoder_.get(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size())));
    RETURN_IF_ERROR(AsStatus(avifDecoderParse(decoder_.get())));
    const avifImage& image = *decoder_->image;
    RETURN_IF_ERROR(CheckSize(image.width, image.height));
    size_ = {static_cast<int>(image.width), static_cast<int>(image.height)};
    return ImageInfo{ImageFormat::kAvif, "avif", size_.width, size_.height, OrientationOf(image)};
  }

  absl::StatusOr<RgbView> Decode(const Box& box, RgbBuffer& buffer) override {
    RETURN_IF_ERROR(AsStatus(avifDecoderNthImage(decoder_.get(), 0)));
    avifRGBImage rgba;
    avifRGBImageSetDefaults(&rgba, decoder_->image);
    if (size_ != ImageSize{static_cast<int>(rgba.width), static_cast<int>(rgba.height)})
      return Corrupt(ImageFormat::kAvif, "its frame has another size than its header gives");
    // Without room for alpha, libavif would blend it in.
    rgba.format = AVIF_RGB_FORMAT_RGBA;
    rgba.depth = 8;
    rgba.rowBytes = 4 * rgba.width;
    rgba.pixels = rgba_.Reserve(size_t{rgba.rowBytes} * rgba.height);
    RETURN_IF_ERROR(AsStatus(avifImageYUVToRGB(decoder_->image, &rgba)));
    buffer.Reset(box.width, box.height);
    for (int y = 0; y < box.height; ++y) {
      const uint8_t* row = rgba.pixels + size_t{rgba.rowBytes} * (box.y + y) + size_t{4} * box.x;
      FlattenRow(row, box.width, background, buffer.row(y));
    }
    return buffer.view();
  }

 private:
  static absl::Status AsStatus(avifResult result) {
    if (result == AVIF_RESULT_OK) return absl::OkStatus();
    if (result == AVIF_RESULT_TRUNCATED_DATA) return Truncated(ImageFormat::kAvif);
    return Corrupt(ImageFormat::kAvif, avifResultToString(result));
  }

  std::unique_ptr<avifDecoder, void (*)(avifDecoder*)> decoder_{nullptr, avifDecoderDestroy};
  ImageSize size_;
  Scratch<uint8_t> rgba_;
};

#else

class AvifDecoder final : public FormatDecoder {
 public:
  absl::StatusOr<ImageInfo> Open(std::string_view) override { return Absent(); }
  absl::StatusOr<RgbView> Decode(const Box&, RgbBuffer&) override { return Absent(); }

 private:
  static absl::Status Absent() { return Unsupported("AVIF images need a build of shardpack with libavif"); }
};

#endif

}  // namespace

std::unique_ptr<FormatDecoder> MakeAvifDecoder() { return std::make_unique<AvifDecoder>(); }

}  // namespace shardpack
