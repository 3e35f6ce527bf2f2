// AutoAugment, as torchvision and timm each run it, and torchvision's TrivialAugmentWide.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "reader/recipe/augmentation.h"

namespace shardpack {

class AutoAugmentPolicy {
 public:
  struct Stage {
    Augmentation choice{Rule::kPlain};
    double chance = 0;
    int magnitude = 0;
  };
  struct Pair {
    Stage first, second;
  };

  // InvalidArgument quotes the string, and lists the policies.
  static absl::StatusOr<AutoAugmentPolicy> Parse(std::string_view config);

  std::vector<Operation> Draw(ImageSize image, Random& random) const;

 private:
  std::span<const Pair> pairs_;
  std::optional<Rule> timm_bits_;  // How timm posterises. Unset for torchvision's policies.
  double deviation_ = 0;
};

// Nothing if the draw leaves the image as it is.
std::optional<Operation> DrawTrivialAugment(ImageSize image, Random& random);

}  // namespace shardpack
