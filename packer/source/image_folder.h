// Finds the splits, classes and images of a tree that is laid out for torchvision's ImageFolder.
#pragma once

#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/base/status.h"
#include "packer/source/catalog.h"

namespace shardpack {

struct Split {
  std::string name;  // Of its folder in the output; empty where the source has no splits.
  Catalog catalog;
};

struct IgnoredFiles {
  uint64_t hidden = 0;  // Files and folders, __MACOSX among them.
  uint64_t not_images = 0;
  uint64_t outside_classes = 0;
};

struct SourceTree {
  std::vector<Split> splits;
  std::vector<std::string> classes;  // One list for all splits.
  IgnoredFiles ignored;
};

absl::StatusOr<SourceTree> ScanImageFolder(const std::string& root,
                                           const std::vector<std::string>& known_classes, const Log& log);

}  // namespace shardpack
