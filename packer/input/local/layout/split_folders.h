// Finds the splits among a root's folders.
#pragma once

#include "packer/input/local/layout/places.h"

namespace shardpack {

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
