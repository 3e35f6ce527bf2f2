// Finds the splits and the parallel trees among a root's folders.
#pragma once

#include "common/base/log.h"
#include "packer/input/input_options.h"
#include "packer/input/local/layout/companions.h"

namespace shardpack {

// What every step of laying out a root works with.
struct LayoutScope {
  const InputOptions& options;
  const Root& root;
  Inventory& inventory;
  const Log& log;

  std::string Show(const Folder& folder) const;
};

bool IsImageTreeName(std::string_view name);

// The only one of its folders that has images; else null.
const Folder* SoleImageFolder(const Folder& folder);

// The tree of images, if the place holds parallel trees such as images/ and masks/; else the place itself.
absl::StatusOr<Place> EnterTrees(const Place& place, const LayoutScope& scope);

// The root's splits by name, or all of it as one.
absl::StatusOr<std::vector<std::pair<std::string, Place>>> FindSplits(const Folder& top,
                                                                      const LayoutScope& scope);

}  // namespace shardpack
