#include "common/format/fields.h"

#include <algorithm>

#include "common/base/units.h"

namespace shardpack {

std::optional<int> ImageFieldRank(std::string_view field) {
  static constexpr std::string_view kExtensions[] = {"jpg", "jpeg", "webp", "tiff", "tif", "bmp",
                                                     "ppm", "png",  "gif",  "pgm",  "pbm"};
  const std::string_view extension = field.substr(field.rfind('.') + 1);
  const auto* found = std::find(std::begin(kExtensions), std::end(kExtensions), extension);
  if (found == std::end(kExtensions)) return std::nullopt;
  return (found - kExtensions) + (extension == field ? 0 : std::size(kExtensions));
}

PictureName ParsePictureName(std::string_view field) {
  PictureName name{.frame = ParseInteger<uint64_t>(field.substr(0, field.find('.')))};
  if (name.frame) field.remove_prefix(field.find('.') + 1);
  name.is_mask = field.starts_with("mask.");
  name.is_png = field == "png" || field.ends_with(".png");
  return name;
}

}  // namespace shardpack
