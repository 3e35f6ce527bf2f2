// Sequence::Make, which checks the steps' parameters.
#include "reader/recipe/node.h"

namespace shardpack {
namespace {

namespace steps = shardread::steps;
using shardread::Interpolation;
using shardread::Range;
using shardread::Step;

constexpr int kMostDepth = 16;

// Checks the parameters of one recipe step, and keeps the first error.
class Checker {
 public:
  explicit Checker(const Step& step) : step_(StepName(step)) {}

  Checker& Number(const char* name, double value, double least, double most) {
    if (!(value >= least && value <= most)) {
      status_.Update(
          InvalidArgument("%s's %s is %.10g; give a number from %g to %g", step_, name, value, least, most));
    }
    return *this;
  }

  Checker& Interval(const char* name, Range range, double least, double most) {
    if (!(range.least >= least && range.least <= range.most && range.most <= most)) {
      status_.Update(
          InvalidArgument("%s's %s is (%.10g, %.10g); give two numbers from %g to %g, the lesser first",
                          step_, name, range.least, range.most, least, most));
    }
    return *this;
  }

  Checker& Sides(shardread::Size size) {
    if (size.height < 1 || size.height > kMaxStepSide || size.width < 1 || size.width > kMaxStepSide) {
      status_.Update(InvalidArgument("%s's size is (%d, %d); give a height and a width from 1 to %d", step_,
                                     size.height, size.width, kMaxStepSide));
    }
    return *this;
  }

  Checker& Filter(Interpolation value) {
    if (value < Interpolation::kBilinear || value > Interpolation::kLanczos) {
      status_.Update(
          InvalidArgument("%s's interpolation is %d; give bilinear, bicubic, random, nearest or lanczos",
                          step_, static_cast<int>(value)));
    }
    return *this;
  }

  Checker& WarpFilter(Interpolation value) {
    if (value == Interpolation::kLanczos)
      status_.Update(
          InvalidArgument("%s cannot warp with lanczos; give nearest, bilinear or bicubic", step_));
    return Filter(value);
  }

  Checker& Chance(double value) { return Number("chance", value, 0, 1); }

  absl::Status status() const { return status_; }

 private:
  const char* step_;
  absl::Status status_;
};

absl::Status Check(const steps::RandomResizedCrop& step) {
  Checker checker(step);
  checker.Sides(step.size).Interval("scale", step.scale, 0, 1).Interval("ratio", step.ratio, 1e-6, 1e6);
  RETURN_IF_ERROR(checker.Filter(step.interpolation).status());
  if (step.scale.most > 0) return absl::OkStatus();
  return InvalidArgument("RandomResizedCrop's scale is (0, 0); give a share of the area above 0");
}

absl::Status Check(const steps::Resize& step) {
  Checker checker(step);
  return checker.Number("short side", step.short_side, 1, kMaxStepSide).Filter(step.interpolation).status();
}

absl::Status Check(const steps::RandomResize& step) {
  if (step.short_sides.empty()) return InvalidArgument("RandomResize has no short side; give at least one");
  Checker checker(step);
  for (const int side : step.short_sides) checker.Number("short side", side, 1, kMaxStepSide);
  checker.Number("max_side", step.max_side, 0, 4 * kMaxStepSide).Interval("scale", step.scale, 0.001, 1000);
  return checker.Filter(step.interpolation).status();
}

absl::Status Check(const steps::RandomSizeCrop& step) {
  return Checker(step)
      .Interval("range of heights", {1.0 * step.min_size.height, 1.0 * step.max_size.height}, 1, kMaxStepSide)
      .Interval("range of widths", {1.0 * step.min_size.width, 1.0 * step.max_size.width}, 1, kMaxStepSide)
      .status();
}

absl::Status Check(const steps::PadTo& step) { return Checker(step).Sides(step.size).status(); }

absl::Status Check(const steps::ResizeTo& step) {
  return Checker(step).Sides(step.size).Filter(step.interpolation).status();
}

absl::Status Check(const steps::CenterCrop& step) { return Checker(step).Sides(step.size).status(); }

absl::Status Check(const steps::RandomCrop& step) {
  return Checker(step).Sides(step.size).Number("padding", step.padding, 0, kMaxStepSide).status();
}

absl::Status Check(const steps::RandomHorizontalFlip& step) {
  return Checker(step).Chance(step.chance).status();
}

absl::Status Check(const steps::RandomVerticalFlip& step) {
  return Checker(step).Chance(step.chance).status();
}

absl::Status Check(const steps::RandomAffine& step) {
  return Checker(step)
      .Interval("degrees", step.degrees, -360, 360)
      .Number("translate along x", step.translate.x, 0, 1)
      .Number("translate along y", step.translate.y, 0, 1)
      .Interval("scale", step.scale, 0.001, 1000)
      .Interval("shear", step.shear, -89, 89)
      .WarpFilter(step.interpolation)
      .status();
}

absl::Status Check(const steps::ColorJitter& step) {
  return Checker(step)
      .Number("brightness", step.brightness, 0, 255)
      .Number("contrast", step.contrast, 0, 255)
      .Number("saturation", step.saturation, 0, 255)
      .Number("hue", step.hue, 0, 0.5)
      .status();
}

absl::Status Check(const steps::Grayscale&) { return absl::OkStatus(); }

absl::Status Check(const steps::Solarize& step) {
  return Checker(step).Number("threshold", step.threshold, 0, 256).status();
}

absl::Status Check(const steps::GaussianBlur& step) {
  if (step.kernel_size != 0 && step.kernel_size % 2 == 0)
    return InvalidArgument("GaussianBlur's kernel_size is %d; give an odd number", step.kernel_size);
  Checker checker(step);
  checker.Number("kernel_size", step.kernel_size, 0, kMaxBlurKernel);
  return checker.Interval("radius", step.radius, 0, kMaxBlurRadius).status();
}

absl::Status Check(const steps::TrivialAugmentWide& step) {
  return Checker(step).WarpFilter(step.interpolation).status();
}

absl::StatusOr<std::vector<Node>> CheckList(const std::vector<Step>& list, int depth);

absl::StatusOr<Node> Group(Step emptied, const std::vector<Step>& within, int depth) {
  if (depth == kMostDepth) {
    return InvalidArgument("%s lies within %d other steps; nest them less deeply", StepName(emptied), depth);
  }
  ASSIGN_OR_RETURN(std::vector<Node> children, CheckList(within, depth + 1));
  return Node{std::move(emptied), std::move(children)};
}

template <typename Simple>
absl::StatusOr<Node> MakeNode(const Simple& step, int /*depth*/) {
  RETURN_IF_ERROR(Check(step));
  return Node{step};
}

absl::StatusOr<Node> MakeNode(const steps::RandAugment& step, int /*depth*/) {
  RETURN_IF_ERROR(Checker(step).WarpFilter(step.interpolation).status());
  ASSIGN_OR_RETURN(const RandAugmentPolicy policy, RandAugmentPolicy::Parse(step.config));
  return Node{step, {}, policy};
}

absl::StatusOr<Node> MakeNode(const steps::AutoAugment& step, int /*depth*/) {
  RETURN_IF_ERROR(Checker(step).WarpFilter(step.interpolation).status());
  ASSIGN_OR_RETURN(const AutoAugmentPolicy policy, AutoAugmentPolicy::Parse(step.policy));
  return Node{.step = step, .auto_policy = policy};
}

absl::StatusOr<Node> MakeNode(const steps::RandomApply& step, int depth) {
  RETURN_IF_ERROR(Checker(step).Chance(step.chance).status());
  return Group(steps::RandomApply{{}, step.chance}, step.steps, depth);
}

absl::StatusOr<Node> MakeNode(const steps::RandomChoice& step, int depth) {
  if (step.steps.empty())
    return InvalidArgument("RandomChoice has no steps to choose from; give at least one");
  return Group(steps::RandomChoice{}, step.steps, depth);
}

absl::StatusOr<Node> MakeNode(const steps::EachFrame& step, int depth) {
  return Group(steps::EachFrame{}, step.steps, depth);
}

absl::StatusOr<std::vector<Node>> CheckList(const std::vector<Step>& list, int depth) {
  std::vector<Node> nodes;
  nodes.reserve(list.size());
  for (const Step& step : list) {
    ASSIGN_OR_RETURN(Node node, VisitStep(step, [&](const auto& held) { return MakeNode(held, depth); }));
    nodes.push_back(std::move(node));
  }
  return nodes;
}

}  // namespace

const char* StepName(const Step& step) {
  // In the order of Step's variant.
  constexpr const char* kNames[] = {"RandomResizedCrop",  "Resize",         "ResizeTo",
                                    "CenterCrop",         "RandomCrop",     "RandomHorizontalFlip",
                                    "RandomVerticalFlip", "RandomAffine",   "ColorJitter",
                                    "Grayscale",          "Solarize",       "GaussianBlur",
                                    "RandAugment",        "RandomApply",    "RandomChoice",
                                    "EachFrame",          "AutoAugment",    "TrivialAugmentWide",
                                    "RandomResize",       "RandomSizeCrop", "PadTo"};
  static_assert(std::size(kNames) == std::variant_size_v<shardread::StepAccess::Held>);
  return kNames[shardread::StepAccess::Of(step).index()];
}

absl::StatusOr<Sequence> Sequence::Make(const std::vector<Step>& steps) {
  ASSIGN_OR_RETURN(std::vector<Node> nodes, CheckList(steps, 0));
  Sequence sequence;
  sequence.nodes_ = std::make_shared<const std::vector<Node>>(std::move(nodes));
  return sequence;
}

}  // namespace shardpack
