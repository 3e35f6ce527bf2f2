#pragma once

#include <string>
#include <vector>

#include "packer/input/input.h"
#include "packer/input/local/labels/class_file.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

// With numeric labels, every number up to the largest becomes a class, so that number needs a limit.
inline constexpr uint32_t kLargestLabel = 999'999;

// Turns the draft's label names into positions in one list of classes for all splits, and gives that list.
// It starts as `start`, and grows unless the options name a list.
absl::StatusOr<std::vector<std::string>> NumberClasses(Draft& draft, ListedClasses start,
                                                       const LabelOptions& options,
                                                       const InputContext& context);

}  // namespace shardpack
