#pragma once

#include <string>
#include <string_view>

#include "common/base/status.h"

namespace shardpack {

// Resizes a PNG by nearest neighbour. It must be one that ImageDecoder can open. Its palette, transparency,
// bit depth and stored values stay as they are. Errors do not name the file; the caller adds that.
absl::StatusOr<std::string> ResizePngMask(std::string_view png, int width, int height);

}  // namespace shardpack
