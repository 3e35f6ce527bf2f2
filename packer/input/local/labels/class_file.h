#pragma once

#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/base/status.h"
#include "packer/input/option_spelling.h"

namespace shardpack {

// The classes of a dataset, or of a file that lists one name on each line, in the order of their labels.
absl::StatusOr<std::vector<std::string>> ReadClasses(const std::string& location, const Log& log,
                                                     OptionSpelling spell);

}  // namespace shardpack
