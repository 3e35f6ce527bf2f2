#include "tests/reader/cpu/random_steps.h"

#include <algorithm>

namespace shardpack::testing {
namespace {

namespace steps = shardread::steps;
using shardread::Step;

class Inventor {
 public:
  explicit Inventor(Random& random) : random_(random) {}

  std::vector<Step> List(int least, int depth) {
    std::vector<Step> list(least + random_.Below(4), steps::Grayscale());
    for (Step& step : list) step = Any(depth);
    return list;
  }

  Step Sizing() {
    switch (random_.Below(4)) {
      case 0:
        return steps::RandomResizedCrop{Size(), {Number(0, 0.5), Number(0.5, 1)}, Range(0.01, 9), Filter()};
      case 1:
        return steps::ResizeTo{Size(), random_.Below(2) == 0 ? Filter() : shardread::Interpolation::kLanczos};
      case 2:
        return steps::CenterCrop{Size(), kFill};
      default:
        return steps::RandomCrop{Size(), Side() - 1, static_cast<shardread::PaddingMode>(random_.Below(2)),
                                 kFill};
    }
  }

 private:
  static constexpr shardread::Fill kFill = {10, 20, 30, 255};

  Step Any(int depth) {
    constexpr const char* kConfigs[] = {"rand-n4-p1-mstd101", "rand-m30-mmax40-mstd9-inc1-n3",
                                        "rand-t3aw-n14"};
    switch (random_.Below(depth < 3 ? 17 : 14)) {
      case 0:
        return Sizing();
      case 1:
        return steps::Resize{Side(), Filter()};
      case 2:
        return steps::RandomHorizontalFlip{Number(0, 1)};
      case 3:
        return steps::RandomVerticalFlip{Number(0, 1)};
      case 4:
        return steps::RandomAffine{Range(-360, 360),   {Number(0, 1), Number(0, 1)},
                                   Range(0.001, 1000), Range(-89, 89),
                                   Filter(),           kFill};
      case 5:
        return steps::RandomAffine{Range(-20, 20), {0.1, 0.1}, Range(0.8, 1.2),
                                   Range(-9, 9),   Filter(),   kFill};
      case 6:
        return steps::ColorJitter{Number(0, 1), Number(0, 2), Number(0, 255), Number(0, 0.5)};
      case 7:
        return steps::Grayscale{};
      case 8:
        return steps::Solarize{static_cast<int>(Number(0, 256))};
      case 9:
        return steps::GaussianBlur{Range(0, random_.Below(8) == 0 ? 100 : 4)};
      case 10:
        return steps::RandAugment{kConfigs[random_.Below(3)], Filter(), kFill};
      case 11:
        return steps::GaussianBlur{Range(0, 9), 2 * static_cast<int>(Number(0, 12)) + 1};
      case 12:
        return steps::AutoAugment{random_.Below(2) == 0 ? "svhn" : "v0-mstd9", Filter(), kFill};
      case 13:
        return steps::TrivialAugmentWide{Filter(), kFill};
      case 14:
        return steps::RandomApply{List(0, depth + 1), Number(0, 1)};
      case 15:
        return steps::RandomChoice{List(1, depth + 1)};
      default:
        return steps::EachFrame{List(0, depth + 1)};
    }
  }

  double Number(double least, double most) {
    const double margin = (most - least) / 4;
    return std::clamp(random_.Uniform(least - margin, most + margin), least, most);
  }

  shardread::Range Range(double least, double most) {
    const double one = Number(least, most), other = Number(least, most);
    return {std::min(one, other), std::max(one, other)};
  }

  int Side() { return static_cast<int>(Number(1, 12)); }
  shardread::Size Size() { return {Side(), Side()}; }
  shardread::Interpolation Filter() { return static_cast<shardread::Interpolation>(random_.Below(4)); }

  Random& random_;
};

}  // namespace

std::vector<Step> RandomSteps(Random& random) {
  Inventor inventor(random);
  std::vector<Step> list = inventor.List(1, 0);
  list.push_back(inventor.Sizing());
  return list;
}

}  // namespace shardpack::testing
