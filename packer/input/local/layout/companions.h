// Finds how the masks and sidecars of one folder's images are named.
#pragma once

#include "packer/input/local/layout/tree.h"
#include "packer/input/local/patterns/file_matches.h"

namespace shardpack {

// A folder, with the folders at the same place in parallel trees of masks or annotations.
struct Place {
  const Folder* folder = nullptr;
  std::vector<const Folder*> parallel;
  const Folder* tree = nullptr;  // The top of the images' tree, where there are parallel ones.

  Place Enter(const Folder* child) const;
  std::vector<uint32_t> Files() const;
};

// Files of one kind that belong to a folder's images by their names.
struct Companions {
  enum class Kind { kParallelMasks, kMasksBeside, kSidecarsBeside, kParallelSidecars };  // The first counts.

  Kind kind;
  size_t parallel = 0;  // The number of their folder in the place.
  std::string ending;   // The pattern for what follows the image's stem in their names, like "_mask.*".
  std::vector<uint32_t> files;

  bool are_masks() const { return kind == Kind::kMasksBeside || kind == Kind::kParallelMasks; }
  bool are_parallel() const { return kind == Kind::kParallelMasks || kind == Kind::kParallelSidecars; }
};

std::vector<Companions> FindCompanions(const Place& place, const Inventory& inventory);

}  // namespace shardpack
