#pragma once

#include <string>
#include <string_view>

#include "common/base/status.h"

namespace shardpack {

// Resizes a PNG that ImageDecoder opens by taking the pixel under each new pixel's centre. Its palette,
// transparency, bit depth and stored values stay as they are. A failure holds the cause alone.
absl::StatusOr<std::string> ResizePngMask(std::string_view png, int width, int height);

}  // namespace shardpack
