#include "packer/sample/shrinker.h"

#include "common/codec/encode.h"
#include "common/codec/png_mask.h"

namespace shardpack {

ImageSize Shrinker::SizeFor(const ImageInfo& image, int short_side) {
  const int shorter = std::min(image.width, image.height);
  if (short_side == 0 || shorter <= short_side) return {image.width, image.height};
  const auto scaled = [&](int64_t side) { return static_cast<int>(side * short_side / shorter); };
  return {scaled(image.width), scaled(image.height)};
}

absl::StatusOr<std::string> Shrinker::Image(std::string_view bytes, ImageSize size, int quality) {
  constexpr int kLongestJpegSide = 65500;
  ASSIGN_OR_RETURN(const ImageInfo image, decoder_.Open(bytes));
  const Box part =
      resizer_.Prepare(image.width, image.height,
                       {size.width, size.height, {0, 0, size.width, size.height}, Filter::kBicubic});
  ASSIGN_OR_RETURN(const RgbView source, decoder_.Decode(part));
  pixels_.Reset(size.width, size.height);
  resizer_.Run(source, pixels_.row(0), pixels_.stride());
  const bool lossy = (image.format == ImageFormat::kJpeg || image.format == ImageFormat::kWebp ||
                      image.format == ImageFormat::kAvif) &&
                     std::max(size.width, size.height) <= kLongestJpegSide;
  ASSIGN_OR_RETURN(std::string small,
                   lossy ? EncodeJpeg(pixels_.view(), quality) : EncodePng(pixels_.view()));
  return WithOrientation(std::move(small), image.orientation);
}

absl::StatusOr<std::string> Shrinker::Mask(std::string_view bytes, ImageSize size) {
  ASSIGN_OR_RETURN(const ImageInfo mask, decoder_.Open(bytes));
  std::string converted;
  if (mask.format != ImageFormat::kPng) {
    ASSIGN_OR_RETURN(const RgbView pixels, decoder_.Decode({0, 0, mask.width, mask.height}));
    ASSIGN_OR_RETURN(converted, EncodePng(pixels));
    bytes = converted;
  }
  ASSIGN_OR_RETURN(std::string small, ResizePngMask(bytes, size.width, size.height));
  return WithOrientation(std::move(small), mask.orientation);
}

}  // namespace shardpack
