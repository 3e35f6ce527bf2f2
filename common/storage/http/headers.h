// Checks text from users before it goes into a request's headers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

// False if the text could end its header's line and start another.
bool IsHeaderValue(std::string_view text);

// Each as "name: value", with the name in lower case. An error never quotes a header.
absl::StatusOr<std::vector<std::string>> CheckHeaders(const std::vector<std::string>& headers);

}  // namespace shardpack
