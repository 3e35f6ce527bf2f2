#pragma once

#include <string_view>

#include "common/base/status.h"
#include "common/codec/codec.h"

namespace shardpack {

// The format, from the first bytes. The error for anything else says what it seems to be.
absl::StatusOr<ImageFormat> SniffFormat(std::string_view bytes);

}  // namespace shardpack
