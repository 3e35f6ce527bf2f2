#pragma once

#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/base/status.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

// Where classes have no names, each number below a label becomes one.
inline constexpr uint32_t kLargestLabel = 999'999;

// Turns the draft's label names into positions in one list of classes for all splits, and gives that list.
// It starts as `classes`, and grows unless it is `closed`.
absl::StatusOr<std::vector<std::string>> NumberClasses(Draft& draft, std::vector<std::string> classes,
                                                       bool closed, const Log& log);

}  // namespace shardpack
