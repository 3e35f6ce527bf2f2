// Finds the masks and sidecars that belong to a folder's images.
#pragma once

#include <tuple>
#include <vector>

#include "packer/input/local/catalog.h"
#include "packer/input/local/layout/tree.h"

namespace shardpack {

// A folder, with the folders at the same place in parallel trees of masks or annotations.
struct Place {
  const Folder* folder = nullptr;
  std::vector<const Folder*> parallel;
  const Folder* tree = nullptr;  // The top of the images' tree, where there are parallel ones.

  Place Enter(const Folder* child) const;
};

struct Companion {
  enum class Kind : uint8_t { kMaskBeside, kParallelMask, kSidecarBeside, kParallelSidecar };

  uint32_t image = 0, file = 0;
  uint32_t field_bytes = 0;  // A sidecar's field is this much of the end of its name.
  Kind kind = Kind::kMaskBeside;

  bool is_mask() const { return kind == Kind::kMaskBeside || kind == Kind::kParallelMask; }
  bool operator<(const Companion& other) const {
    return std::tie(image, file) < std::tie(other.image, other.file);
  }
};

// Every file that could be the mask or a sidecar of an image in this folder, sorted by image.
std::vector<Companion> FindCompanions(const Place& place, const Inventory& inventory);

}  // namespace shardpack
