// Finds the splits and the parallel trees among a root's folders.
#pragma once

#include "common/base/log.h"
#include "packer/input/input_options.h"
#include "packer/input/local/layout/companions.h"

namespace shardpack {

// What the functions that lay out one root share.
struct LayoutScope {
  const InputOptions& options;
  const Root& root;
  Inventory& inventory;
  const Log& log;
  OptionSpelling spell;

  std::string Show(const Folder& folder) const;
};

bool IsImageTreeName(std::string_view name);

// The subfolder with images, if there is exactly one. Otherwise null.
const Folder* SoleImageFolder(const Folder& folder);

// The tree of images, if the place holds parallel trees such as images/ and masks/; else the place itself.
absl::StatusOr<Place> EnterTrees(const Place& place, const LayoutScope& scope);

// The root's splits by name. A root without splits gives one entry.
absl::StatusOr<std::vector<std::pair<std::string, Place>>> FindSplits(const Folder& top,
                                                                      const LayoutScope& scope);

}  // namespace shardpack
