#include "common/codec/mask.h"

#include <cstring>

#include "common/codec/format_decoder.h"
#include "common/image/orient.h"

namespace shardpack {
namespace {

constexpr const char* kWideMaskRemedy = ", or else be read by a Mask output with `ids` or of type int32";

// `value_at` takes a pixel's x and y. False if a value does not fit.
template <typename ValueAt>
bool FillMask(Mask& mask, ValueAt value_at) {
  mask.values.resize(static_cast<size_t>(mask.width) * mask.height * mask.value_bytes);
  uint8_t* out = mask.values.data();
  uint32_t all = 0;
  for (int y = 0; y < mask.height; ++y) {
    for (int x = 0; x < mask.width; ++x, out += mask.value_bytes) {
      const uint32_t value = value_at(x, y);
      all |= value;
      mask.value_bytes == 1 ? std::memcpy(out, &value, 1) : std::memcpy(out, &value, sizeof(value));
    }
  }
  return mask.value_bytes > 1 || all <= UINT8_MAX;
}

}  // namespace

absl::StatusOr<Mask> DecodeMask(std::string_view bytes, ImageDecoder& decoder, bool wide) {
  ASSIGN_OR_RETURN(const ImageInfo info, decoder.Open(bytes));
  Mask mask{info.width, info.height, {}, info.orientation, wide ? 4 : 1};
  std::optional<Mask> stored;
  if (info.format == ImageFormat::kPng) {
    ASSIGN_OR_RETURN(stored, DecodePngValues(bytes));
  } else if (info.format == ImageFormat::kWebp || info.format == ImageFormat::kPnm ||
             info.format == ImageFormat::kAvif) {
    return Unsupported("the mask is %s, and must be a PNG, GIF, TIFF, BMP or JPEG", FormatName(info.format));
  }
  if (stored && stored->value_bytes == mask.value_bytes) {
    mask.values = std::move(stored->values);
    return mask;
  }
  if (stored) {
    const auto value_at = [&](int x, size_t y) {
      const uint8_t* value = &stored->values[(y * info.width + x) * stored->value_bytes];
      return stored->value_bytes == 1 ? value[0] : value[0] << 8 | value[1];
    };
    if (FillMask(mask, value_at)) return mask;
    return Unsupported("the mask holds values above 255, and must not%s", kWideMaskRemedy);
  }

  ASSIGN_OR_RETURN(const RgbView colours, decoder.DecodeValues());
  // Of the other formats, DecodeValues gives indices and greys as three equal levels.
  const bool codes_colours = wide && info.format == ImageFormat::kPng;
  bool has_colour = false;
  FillMask(mask, [&](size_t x, int y) {
    const uint8_t* rgb = colours.row(y) + 3 * x;
    has_colour |= rgb[0] != rgb[1] || rgb[1] != rgb[2];
    return codes_colours ? rgb[0] | rgb[1] << 8 | rgb[2] << 16
                         : (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
  });
  if (!has_colour || codes_colours || info.format == ImageFormat::kJpeg) return mask;
  return Unsupported("the mask is in colour, and must hold palette indices or grey values%s",
                     info.format == ImageFormat::kPng ? kWideMaskRemedy : "");
}

void MapMask(const std::map<int32_t, int32_t>& ids, int32_t other, int value_bytes, Mask& mask) {
  const std::vector<uint8_t> stored = std::exchange(mask.values, {});
  mask.value_bytes = value_bytes;
  // Masks are mostly long runs, so the last value is remembered. No stored value is negative.
  int32_t last = -1, mapped = other;
  FillMask(mask, [&, next = stored.data()](int, int) mutable {
    if (const auto value = LoadLittle<int32_t>(std::exchange(next, next + sizeof(int32_t))); value != last) {
      const auto found = ids.find(last = value);
      mapped = found != ids.end() ? found->second : other;
    }
    return mapped;
  });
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
      std::copy_n(&mask.values[(upright ? as_stored : as_upright) * mask.value_bytes], mask.value_bytes,
                  &values[(upright ? as_upright : as_stored) * mask.value_bytes]);
    }
  }
  const ImageSize wanted = upright ? turned : stored;
  mask = {wanted.width, wanted.height, std::move(values), 1, mask.value_bytes};
  return absl::OkStatus();
}

}  // namespace shardpack
