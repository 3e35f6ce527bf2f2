#include "common/format/fields.h"

#include <algorithm>

#include "common/base/units.h"

namespace shardpack {

std::optional<int> ImageFieldRank(std::string_view field) {
  static constexpr std::string_view kExtensions[] = {"jpg", "jpeg", "webp", "tiff", "tif",
                                                     "bmp", "ppm",  "png",  "gif",  "pgm",
                                                     "pbm", "jfif", "jpe",  "pnm",  "avif"};
  // Release 1.0 did not know the last four. They rank after every other name, so its datasets keep their
  // main images.
  constexpr int kFirstRare = 11;
  const std::string_view extension = field.substr(field.rfind('.') + 1);
  const auto* found = std::find(std::begin(kExtensions), std::end(kExtensions), extension);
  if (found == std::end(kExtensions)) return std::nullopt;
  constexpr uint64_t kNoFrame = 1 << 22;
  const PictureName name = ParsePictureName(field);
  const uint64_t place = extension == field ? 0 : 1 + std::min(name.frame.value_or(kNoFrame), kNoFrame);
  const uint64_t group = 2 * name.is_mask + (found - kExtensions >= kFirstRare);
  return (group * 2 * kNoFrame + place) * std::size(kExtensions) + (found - kExtensions);
}

std::string_view WithoutFrame(std::string_view field) {
  return ParseInteger<uint64_t>(field.substr(0, field.find('.'))) ? field.substr(field.find('.') + 1) : field;
}

PictureName ParsePictureName(std::string_view field) {
  PictureName name{.frame = ParseInteger<uint64_t>(field.substr(0, field.find('.')))};
  field = WithoutFrame(field);
  name.is_mask = field.starts_with("mask.");
  name.is_png = field == "png" || field.ends_with(".png");
  return name;
}

}  // namespace shardpack
