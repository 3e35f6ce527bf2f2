// WebP through libwebp. An animation gives its first frame, on a black canvas.
#include <webp/decode.h>
#include <webp/demux.h>

#include "common/codec/exif.h"
#include "common/codec/format_decoder.h"

namespace shardpack {
namespace {

int Orientation(const WebPDemuxer* demuxer) {
  WebPChunkIterator exif;
  if (!WebPDemuxGetChunk(demuxer, "EXIF", 1, &exif)) return 1;
  const int orientation = ExifOrientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  WebPDemuxReleaseChunkIterator(&exif);
  return orientation;
}

class WebpDecoder final : public FormatDecoder {
 public:
  absl::StatusOr<ImageInfo> Open(std::string_view bytes) override {
    constexpr size_t kRiffHeaderBytes = 8;
    if (LoadLittle<uint32_t>(&bytes[4]) > bytes.size() - kRiffHeaderBytes)
      return Truncated(ImageFormat::kWebp);

    const WebPData data = {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
    const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> demuxer(WebPDemux(&data), WebPDemuxDelete);
    WebPIterator frame;
    if (demuxer == nullptr || !WebPDemuxGetFrame(demuxer.get(), 1, &frame)) {
      return Corrupt(ImageFormat::kWebp, "invalid chunks");
    }
    // The demuxer has checked that the frame lies on the canvas.
    frame_box_ = {frame.x_offset, frame.y_offset, frame.width, frame.height};
    frame_ = frame.fragment;
    has_alpha_ = frame.has_alpha != 0;
    WebPDemuxReleaseIterator(&frame);

    canvas_.width = static_cast<int>(WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_WIDTH));
    canvas_.height = static_cast<int>(WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_HEIGHT));
    RETURN_IF_ERROR(CheckSize(canvas_.width, canvas_.height));
    return ImageInfo{ImageFormat::kWebp, "webp", canvas_.width, canvas_.height, Orientation(demuxer.get())};
  }

  // libwebp can crop, but then treats the crop's edge as the image's.
  absl::StatusOr<RgbView> Decode(const Box& box, RgbBuffer& buffer) override {
    const bool blends = background && has_alpha_;
    // The buffer's rows have room for alpha, until they are flattened.
    buffer.Reset(blends ? CeilDiv(4 * canvas_.width, 3) : canvas_.width, canvas_.height);
    const Rgb around = background.value_or(Rgb());
    if (frame_box_ != canvas_) FillImage(around, buffer);
    const auto row = [&](int y) { return buffer.row(frame_box_.y + y) + 3 * frame_box_.x; };
    const size_t room = buffer.stride() * (frame_box_.height - 1) + (blends ? 4 : 3) * frame_box_.width;
    const auto decode = blends ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    if (decode(frame_.bytes, frame_.size, row(0), room, static_cast<int>(buffer.stride())) == nullptr)
      return Corrupt(ImageFormat::kWebp, "invalid pixel data");
    for (int y = 0; blends && y < frame_box_.height; ++y) {
      FlattenRow(row(y), frame_box_.width, background, row(y));
      for (int x = frame_box_.width; x < canvas_.width - frame_box_.x; ++x) StorePixel(around, row(y), x);
    }
    return buffer.view().Crop(box);
  }

 private:
  WebPData frame_ = {};
  Box canvas_, frame_box_;
  bool has_alpha_ = false;
};

}  // namespace

std::unique_ptr<FormatDecoder> MakeWebpDecoder() { return std::make_unique<WebpDecoder>(); }

}  // namespace shardpack
