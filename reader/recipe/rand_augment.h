// timm's RandAugment, from its configuration strings.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "common/base/status.h"
#include "reader/recipe/augmentation.h"

namespace shardpack {

class RandAugmentPolicy {
 public:
  // InvalidArgument quotes the string and names the part that is wrong.
  static absl::StatusOr<RandAugmentPolicy> Parse(std::string_view config);

  int layers() const { return layers_; }

  // Draws the next layer's operation, or nothing if it is skipped. The caller sets a warp's filter and fill.
  // `taken` starts at 0 for each image, and records the choices that may not be drawn again.
  std::optional<Operation> DrawLayer(ImageSize image, Random& random, uint32_t& taken) const;

 private:
  const Augmentation& Choose(Random& random, uint32_t& taken) const;

  std::span<const Augmentation> choices_;
  bool weighted_ = false;
  int layers_ = 2;
  double chance_ = 0.5, magnitude_ = 10, deviation_ = 0, most_magnitude_ = 10;
};

}  // namespace shardpack
