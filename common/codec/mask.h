#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/codec/codec.h"

namespace shardpack {

struct Mask {
  int width = 0, height = 0;
  std::vector<uint8_t> values;  // Row by row.
  int orientation = 1;          // From its own EXIF.
  int value_bytes = 1;          // With 4, each value is an int32.
};

// Decodes a mask's stored palette indices or grey values, or a JPEG's luma. A mask is Unsupported if one byte
// for each pixel would merge some of its classes, unless it is read as `wide`. A colour then counts as
// red + 256 * green + 65536 * blue, as in COCO's panoptic masks. Errors do not name the file; the caller adds
// that.
absl::StatusOr<Mask> DecodeMask(std::string_view bytes, ImageDecoder& decoder, bool wide = false);

// Replaces each value of a wide mask by the one that `ids` gives it, or else by `other`, in this many bytes.
void MapMask(const std::map<int32_t, int32_t>& ids, int32_t other, int value_bytes, Mask& mask);

// A mask must have the size of its image, either as that is stored or as it stands upright.
absl::Status CheckMaskSize(ImageSize mask, ImageSize stored, int orientation);

// Turns a mask so that it covers its image, which is wanted `upright` or else as it is stored.
absl::Status AlignMask(Mask& mask, ImageSize stored, int orientation, bool upright);

}  // namespace shardpack
