#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/codec/codec.h"

namespace shardpack {

struct Mask {
  int width = 0, height = 0;
  std::vector<uint8_t> values;  // Row by row.
  int orientation = 1;          // From its own EXIF.
};

// Decodes a mask's stored palette indices or grey values, or a JPEG's luma. A mask is Unsupported if one byte
// for each pixel would merge some of its classes. Errors do not name the file; the caller adds that.
absl::StatusOr<Mask> DecodeMask(std::string_view bytes, ImageDecoder& decoder);

// A mask must have the size of its image, either as that is stored or as it stands upright.
absl::Status CheckMaskSize(ImageSize mask, ImageSize stored, int orientation);

// Turns a mask so that it covers its image, which is wanted `upright` or else as it is stored.
absl::Status AlignMask(Mask& mask, ImageSize stored, int orientation, bool upright);

}  // namespace shardpack
