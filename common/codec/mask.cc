#include "common/codec/mask.h"

#include "common/codec/format_decoder.h"
#include "common/image/orient.h"

namespace shardpack {

absl::StatusOr<Mask> DecodeMask(std::string_view bytes, ImageDecoder& decoder) {
  ASSIGN_OR_RETURN(const ImageInfo info, decoder.Open(bytes));
  if (info.format == ImageFormat::kPng) {
    ASSIGN_OR_RETURN(std::optional<Mask> stored, DecodePngValues(bytes));
    if (stored) return Mask{info.width, info.height, std::move(stored->values), info.orientation};
  } else if (info.format == ImageFormat::kWebp || info.format == ImageFormat::kPnm) {
    return Unsupported("the mask is a %s, and must be a PNG, GIF, TIFF, BMP or JPEG",
                       FormatName(info.format));
  }

  ASSIGN_OR_RETURN(const RgbView colours, decoder.DecodeValues());
  Mask mask{info.width, info.height, std::vector<uint8_t>(static_cast<size_t>(info.width) * info.height),
            info.orientation};
  uint8_t* value = mask.values.data();
  for (int y = 0; y < info.height; ++y) {
    for (const uint8_t *rgb = colours.row(y), *end = rgb + size_t{3} * info.width; rgb != end; rgb += 3) {
      if (info.format != ImageFormat::kJpeg && (rgb[0] != rgb[1] || rgb[1] != rgb[2]))
        return Unsupported("the mask is in colour, and must hold palette indices or grey values");
      *value++ = (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
    }
  }
  return mask;
}

absl::Status CheckMaskSize(ImageSize mask, ImageSize stored, int orientation) {
  if (mask == stored || mask == OrientedSize(stored, orientation)) return absl::OkStatus();
  return Unsupported("its mask is %d x %d, and its image %d x %d", mask.width, mask.height, stored.width,
                     stored.height);
}

absl::Status AlignMask(Mask& mask, ImageSize stored, int orientation, bool upright) {
  const ImageSize size{mask.width, mask.height}, turned = OrientedSize(stored, orientation);
  RETURN_IF_ERROR(CheckMaskSize(size, stored, orientation));
  // If the sizes leave it open, a mask without a rotation of its own is taken to fit the image as wanted.
  const bool is_upright = turned != stored ? size == turned : upright && mask.orientation == 1;
  if (orientation == 1 || is_upright == upright) return absl::OkStatus();
  std::vector<uint8_t> values(mask.values.size());
  for (int y = 0; y < turned.height; ++y) {
    for (int x = 0; x < turned.width; ++x) {
      const Box source = StoredBox({x, y, 1, 1}, stored, orientation);
      const size_t as_stored = static_cast<size_t>(source.y) * stored.width + source.x,
                   as_upright = static_cast<size_t>(y) * turned.width + x;
      values[upright ? as_upright : as_stored] = mask.values[upright ? as_stored : as_upright];
    }
  }
  const ImageSize wanted = upright ? turned : stored;
  mask = {wanted.width, wanted.height, std::move(values)};
  return absl::OkStatus();
}

}  // namespace shardpack
