#include "common/codec/codec.h"

#include <array>
#include <cerrno>
#include <iterator>
#include <new>

#include "common/codec/format_decoder.h"
#include "common/codec/sniff.h"
#include "common/image/rgb_buffer.h"

namespace shardpack {
namespace {

struct Format {
  const char* name;
  std::unique_ptr<FormatDecoder> (*make_decoder)();
};

// In the order of ImageFormat.
constexpr Format kFormats[] = {{"JPEG", MakeJpegDecoder}, {"PNG", MakePngDecoder},  {"WebP", MakeWebpDecoder},
                               {"TIFF", MakeTiffDecoder}, {"GIF", MakeGifDecoder},  {"BMP", MakeBmpDecoder},
                               {"PNM", MakePnmDecoder},   {"AVIF", MakeAvifDecoder}};

size_t IndexOf(ImageFormat format) { return static_cast<size_t>(format) - 1; }

// The libraries report a failed allocation like any other error, and a sound image must not pass for damaged.
template <typename Call>
auto ThrowingIfOutOfMemory(const Call& call) {
  errno = 0;
  auto result = call();
  if (!result.ok() && errno == ENOMEM) throw std::bad_alloc();
  return result;
}

}  // namespace

const char* FormatName(ImageFormat format) {
  return IndexOf(format) < std::size(kFormats) ? kFormats[IndexOf(format)].name : "unknown";
}

struct ImageDecoder::State {
  std::array<std::unique_ptr<FormatDecoder>, std::size(kFormats)> decoders;  // Made on first use.
  FormatDecoder* open = nullptr;
  ImageInfo info;
  RgbBuffer buffer;
  bool lenient = false;
  std::optional<Rgb> background;
};

ImageDecoder::ImageDecoder() : state_(std::make_unique<State>()) {}
ImageDecoder::~ImageDecoder() = default;

void ImageDecoder::set_lenient(bool lenient) {
  state_->lenient = lenient;
  if (state_->open != nullptr) state_->open->set_lenient(lenient);
}

void ImageDecoder::set_background(const std::optional<Rgb>& colour) { state_->background = colour; }

absl::StatusOr<ImageInfo> ImageDecoder::Open(std::string_view bytes) {
  state_->open = nullptr;
  ASSIGN_OR_RETURN(const ImageFormat format, SniffFormat(bytes));
  std::unique_ptr<FormatDecoder>& decoder = state_->decoders[IndexOf(format)];
  if (decoder == nullptr) decoder = kFormats[IndexOf(format)].make_decoder();
  decoder->set_lenient(state_->lenient);
  ASSIGN_OR_RETURN(state_->info, decoder->Open(bytes));
  state_->open = decoder.get();
  return state_->info;
}

absl::Status ImageDecoder::Check() {
  if (state_->open == nullptr) return InvalidArgument("no image is open");
  const Box last_pixel{state_->info.width - 1, state_->info.height - 1, 1, 1};
  return ThrowingIfOutOfMemory([&] { return state_->open->Check(last_pixel, state_->buffer); });
}

void ImageDecoder::FreeMemory() {
  state_->open = nullptr;
  state_->buffer = {};
  // The JPEG decoder keeps nothing large, and making another would read the environment again.
  for (size_t i = 0; i < state_->decoders.size(); ++i) {
    if (i != IndexOf(ImageFormat::kJpeg)) state_->decoders[i].reset();
  }
}

absl::StatusOr<RgbView> ImageDecoder::Decode(const Box& box) {
  if (state_->open == nullptr) return InvalidArgument("no image is open");
  if (!box.IsInside(state_->info.size())) {
    return InvalidArgument("a box of %d x %d pixels at (%d, %d) is not inside an image of %d x %d", box.width,
                           box.height, box.x, box.y, state_->info.width, state_->info.height);
  }
  state_->open->background = state_->background;
  return ThrowingIfOutOfMemory([&] { return state_->open->Decode(box, state_->buffer); });
}

absl::StatusOr<RgbView> ImageDecoder::DecodeValues() {
  if (state_->open == nullptr) return InvalidArgument("no image is open");
  const Box whole{0, 0, state_->info.width, state_->info.height};
  return ThrowingIfOutOfMemory([&] { return state_->open->DecodeValues(whole, state_->buffer); });
}

}  // namespace shardpack
