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

// A PNG's palette indices or grey values as they are stored, or a JPEG's luma. Anything that a byte a pixel
// cannot hold without merging classes is Unsupported. Errors do not name the file; the caller adds that.
absl::StatusOr<Mask> DecodeMask(std::string_view bytes, ImageDecoder& decoder);

}  // namespace shardpack
