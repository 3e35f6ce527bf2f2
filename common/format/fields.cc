#include "common/format/fields.h"

#include <algorithm>

namespace shardpack {

std::optional<int> ImageFieldRank(std::string_view field) {
  static constexpr std::string_view kExtensions[] = {"jpg", "jpeg", "webp", "tiff", "tif", "bmp",
                                                     "ppm", "png",  "gif",  "pgm",  "pbm"};
  const std::string_view extension = field.substr(field.rfind('.') + 1);
  const auto* found = std::find(std::begin(kExtensions), std::end(kExtensions), extension);
  if (found == std::end(kExtensions)) return std::nullopt;
  return (found - kExtensions) + (extension == field ? 0 : std::size(kExtensions));
}

}  // namespace shardpack
