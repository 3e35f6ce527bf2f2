#pragma once

#include <optional>

#include "packer/input/local/layout/draft.h"
#include "packer/input/local/layout/places.h"

namespace shardpack {

// Decides what the folders and files of one split mean, and adds its samples. With `sole_class`, all of
// them are of that class.
absl::Status AddFolderSamples(const Place& top, const std::optional<std::string>& sole_class,
                              const LayoutScope& scope, Split& split, Draft& draft);

}  // namespace shardpack
