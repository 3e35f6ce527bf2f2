#include "common/codec/mask.h"

#include "common/codec/format_decoder.h"

namespace shardpack {

absl::StatusOr<Mask> DecodeMask(std::string_view bytes, ImageDecoder& decoder) {
  ASSIGN_OR_RETURN(const ImageInfo info, decoder.Open(bytes));
  if (info.format == ImageFormat::kPng) {
    ASSIGN_OR_RETURN(std::optional<Mask> stored, DecodePngValues(bytes));
    if (stored) return *std::move(stored);
  } else if (info.format != ImageFormat::kJpeg) {
    // The other formats decode only to RGB, which loses palette indices and 16-bit values.
    return Unsupported("the mask is a %s, and must be a PNG or a JPEG", FormatName(info.format));
  }

  ASSIGN_OR_RETURN(const RgbView colours, decoder.Decode({0, 0, info.width, info.height}));
  Mask mask{info.width, info.height, std::vector<uint8_t>(static_cast<size_t>(info.width) * info.height)};
  uint8_t* value = mask.values.data();
  for (int y = 0; y < info.height; ++y) {
    for (const uint8_t *rgb = colours.row(y), *end = rgb + size_t{3} * info.width; rgb != end; rgb += 3) {
      if (info.format == ImageFormat::kPng && (rgb[0] != rgb[1] || rgb[1] != rgb[2]))
        return Unsupported("the mask is in colour, and must hold palette indices or grey values");
      *value++ = (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
    }
  }
  return mask;
}

}  // namespace shardpack
