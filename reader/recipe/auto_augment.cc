#include "reader/recipe/auto_augment.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "common/base/text.h"
#include "reader/recipe/auto_augment_policies.h"

namespace shardpack {

absl::StatusOr<AutoAugmentPolicy> AutoAugmentPolicy::Parse(std::string_view config) {
  struct Named {
    std::string_view name;
    std::span<const Pair> pairs;
    std::optional<Rule> timm_bits;
  };
  static constexpr Named kNamed[] = {{"imagenet", policies::kImageNet},
                                     {"cifar10", policies::kCifar10},
                                     {"svhn", policies::kSvhn},
                                     {"original", policies::kImageNet, Rule::kOriginalBits},
                                     {"originalr", policies::kImageNet, Rule::kRisingBits},
                                     {"v0", policies::kV0, Rule::kBits},
                                     {"v0r", policies::kV0, Rule::kRisingBits},
                                     {"3a", policies::kThreeAugment, Rule::kBits}};
  constexpr std::string_view kNoise = "-mstd";
  const size_t noise = config.find(kNoise);
  const Named* named = std::ranges::find(kNamed, config.substr(0, noise), &Named::name);
  AutoAugmentPolicy policy;
  if (named == std::end(kNamed) ||
      (noise != config.npos &&
       !(named->timm_bits &&
         absl::SimpleAtod(std::string(config.substr(noise + kNoise.size())), &policy.deviation_) &&
         policy.deviation_ >= 0 && policy.deviation_ < 1e6))) {
    return InvalidArgument(
        "AutoAugment has no policy \"%s\"; give torchvision's imagenet, cifar10 or svhn, or else timm's "
        "original, originalr, v0, v0r or 3a, which may end in a noise such as -mstd0.5",
        Printable(config));
  }
  policy.pairs_ = named->pairs;
  policy.timm_bits_ = named->timm_bits;
  return policy;
}

std::vector<Operation> AutoAugmentPolicy::Draw(ImageSize image, Random& random) const {
  constexpr double kShift = 150.0 / 331;
  const MagnitudeBins bins{10, 0.3, kShift * image.width, kShift * image.height, 30, 0.9, 4};
  const Pair& pair = pairs_[random.Below(pairs_.size())];
  std::vector<Operation> operations;
  for (Stage stage : {pair.first, pair.second}) {
    if (random.Uniform() >= stage.chance) continue;
    if (!timm_bits_) {
      operations.push_back(TorchvisionOperation(stage.choice, bins, stage.magnitude, random, image));
      continue;
    }
    if (stage.choice.rule == Rule::kBits) stage.choice.rule = *timm_bits_;
    const double magnitude = std::clamp(Perturbed(stage.magnitude, deviation_, random), 0.0, kFullMagnitude);
    // Here timm draws the radius, where its RandAugment computes one.
    operations.push_back(
        stage.choice.rule == Rule::kRadius
            ? op::Adjust{stage.choice.kind, random.Uniform(0.1, 2 * magnitude / kFullMagnitude)}
            : TimmOperation(stage.choice, magnitude, random, image));
  }
  return operations;
}

std::optional<Operation> DrawTrivialAugment(ImageSize image, Random& random) {
  constexpr MagnitudeBins kBins{31, 0.99, 32, 32, 135, 0.99, 6};
  const size_t choice = random.Below(std::size(policies::kTrivial) + 1);
  if (choice == std::size(policies::kTrivial)) return std::nullopt;
  return TorchvisionOperation(policies::kTrivial[choice], kBins, random.Below(kBins.count), random, image);
}

}  // namespace shardpack
