// Finds the splits and the parallel trees among a root's folders.
#pragma once

#include "packer/input/input.h"
#include "packer/input/local/layout/companions.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

// What the functions that lay out one root share.
struct LayoutScope {
  const InputOptions& options;
  const Root& root;
  Inventory& inventory;
  const Log& log;
  OptionSpelling spell;
  const Invocation& invocation;
  const std::vector<std::string>& known_classes;
  const Draft& draft;
  std::set<std::pair<std::string, std::string>>& proposed;  // The options that say what was decided.

  std::string Show(const Folder& folder) const;
  bool IsKnownClass(const Folder& folder) const;  // Also from the splits and roots before this one.
  std::string Offer(std::string_view purpose, const std::string& option, const std::string& value) const {
    return invocation.Offer(purpose, {{option, value}});
  }
};

bool IsImageTreeName(std::string_view name);

// The subfolder with images, if there is exactly one. Otherwise null.
const Folder* SoleImageFolder(const Folder& folder);

// The tree of images, if the place holds parallel trees such as images/ and masks/; else the place itself.
absl::StatusOr<Place> EnterTrees(const Place& place, const LayoutScope& scope);

// The folder within those that merely enclose it, if that holds classes, trees or splits; else the place
// itself.
absl::StatusOr<Place> SeeThroughWrappers(const Place& place, bool may_hold_splits, const LayoutScope& scope);

struct SplitPlace {
  std::string name;
  Place place;
  bool is_own_folder = false;   // Its name comes from a folder within the root.
  bool has_sole_class = false;  // Its only folder is a class of another split, and so no wrapper.
};

// A root without splits gives one entry.
absl::StatusOr<std::vector<SplitPlace>> FindSplits(const Folder& top, const LayoutScope& scope);

}  // namespace shardpack
