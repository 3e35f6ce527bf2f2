// Writes images. The same pixels and library versions give the same bytes.
#pragma once

#include <string>

#include "common/base/status.h"
#include "common/image/image.h"

namespace shardpack {

// Baseline 4:2:0 with Huffman tables fitted to the image. `quality` runs from 1 to 100.
absl::StatusOr<std::string> EncodeJpeg(const RgbView& image, int quality);

absl::StatusOr<std::string> EncodePng(const RgbView& image);

// Adds an EXIF block with this orientation, unless it is 1, to a JPEG or PNG that was written here.
std::string WithOrientation(std::string image, int orientation);

}  // namespace shardpack
