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
    WebPDemuxReleaseIterator(&frame);

    canvas_.width = static_cast<int>(WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_WIDTH));
    canvas_.height = static_cast<int>(WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_HEIGHT));
    RETURN_IF_ERROR(CheckSize(canvas_.width, canvas_.height));
    return ImageInfo{ImageFormat::kWebp, "webp", canvas_.width, canvas_.height, Orientation(demuxer.get())};
  }

  // libwebp can crop, but then treats the crop's edge as the image's.
  absl::StatusOr<RgbView> Decode(const Box& box, RgbBuffer& buffer) override {
    buffer.Reset(canvas_.width, canvas_.height);
    if (frame_box_ != canvas_) FillImage({0, 0, 0}, buffer);
    uint8_t* corner = buffer.row(frame_box_.y) + 3 * frame_box_.x;
    const size_t room = buffer.stride() * (frame_box_.height - 1) + 3 * frame_box_.width;
    if (WebPDecodeRGBInto(frame_.bytes, frame_.size, corner, room, static_cast<int>(buffer.stride())) ==
        nullptr) {
      return Corrupt(ImageFormat::kWebp, "invalid pixel data");
    }
    return buffer.view().Crop(box);
  }

 private:
  WebPData frame_ = {};
  Box canvas_, frame_box_;
};

}  // namespace

std::unique_ptr<FormatDecoder> MakeWebpDecoder() { return std::make_unique<WebpDecoder>(); }

}  // namespace shardpack
