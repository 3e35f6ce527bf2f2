// Finds the splits, classes and images of a tree that is laid out for torchvision's ImageFolder.
#pragma once

#include <string>
#include <vector>

#include "packer/catalog.h"
#include "packer/pack.h"

namespace shardpack {

struct Split {
  std::string name;  // Of its folder in the output; empty where the source has no splits.
  Catalog catalog;
};

struct SourceTree {
  std::vector<Split> splits;
  std::vector<std::string> classes;  // One list for all splits.
  IgnoredFiles ignored;
};

absl::StatusOr<SourceTree> ScanImageFolder(const std::string& root, const Log& log);

}  // namespace shardpack
