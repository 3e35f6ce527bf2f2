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
};

// Decodes a PNG's stored palette indices or grey values, or a JPEG's luma. A mask is Unsupported if one byte
// for each pixel would merge some of its classes. Errors do not name the file; the caller adds that.
absl::StatusOr<Mask> DecodeMask(std::string_view bytes, ImageDecoder& decoder);

}  // namespace shardpack
