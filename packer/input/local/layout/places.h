// Finds the parallel trees, such as images/ and masks/, among a root's folders.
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

std::vector<std::string> WordsWithout(std::string_view name, bool (*is_dropped)(std::string_view));

// The subfolders with images in or below them.
std::vector<const Folder*> ImageFolders(const Folder& folder);

// The subfolder with images, if there is exactly one. Otherwise null.
const Folder* SoleImageFolder(const Folder& folder);

// Offers the patterns that pair subfolders such as train and trainannot, or Training_Input and
// Training_GroundTruth. Empty if none do.
std::string OfferPairs(const Folder& top, const LayoutScope& scope);

// The tree of images, if the place holds parallel trees such as images/ and masks/; else the place itself.
absl::StatusOr<Place> EnterTrees(const Place& place, const LayoutScope& scope);

}  // namespace shardpack
