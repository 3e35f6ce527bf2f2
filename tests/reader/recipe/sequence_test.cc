#include "reader/recipe/sequence.h"

#include <cmath>
#include <set>
#include <vector>

#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using namespace shardread::steps;
using shardread::Step;

std::string Complaint(const std::vector<Step>& steps) {
  const absl::StatusOr<Sequence> sequence = Sequence::Make(steps);
  const absl::StatusOr<ImageSize> size = sequence.ok() ? sequence->FixedSize() : sequence.status();
  CHECK(InvalidArgument.Matches(size.status()));
  return ErrorOf(size);
}

std::vector<Operation> Draw(const std::vector<Step>& steps, ImageSize image, uint64_t clip,
                            uint64_t frame = 0) {
  std::vector<Operation> operations;
  REQUIRE_OK(Must(Sequence::Make(steps))
                 .Draw(image, Random(Purpose::kAugment, {clip}), Random(Purpose::kAugment, {clip, frame}),
                       operations));
  return operations;
}

TEST_CASE("a wrong parameter is refused with its step, its value and what is allowed") {
  const std::pair<Step, const char*> cases[] = {
      {RandomResizedCrop{0}, "RandomResizedCrop's size is (0, 0); give a height and a width from 1 to 16384"},
      {RandomResizedCrop{8, {0.5, 0.2}},
       "scale is (0.5, 0.2); give two numbers from 0 to 1, the lesser first"},
      {RandomResizedCrop{8, {8, 100}}, "RandomResizedCrop's scale is (8, 100)"},
      {RandomResizedCrop{8, {0, 0}}, "RandomResizedCrop's scale is (0, 0)"},
      {RandomResizedCrop{8, {NAN, 1}}, "RandomResizedCrop's scale is (nan, 1)"},
      {RandomResizedCrop{8, {0.1, 1}, {0, 1}}, "RandomResizedCrop's ratio is (0, 1)"},
      {RandomResizedCrop{8, {0.1, 1}, {1, INFINITY}}, "RandomResizedCrop's ratio is (1, inf)"},
      {Resize{-1}, "Resize's short side is -1; give a number from 1 to 16384"},
      {Resize{8, static_cast<shardread::Interpolation>(7)}, "Resize's interpolation is 7; give bilinear"},
      {ResizeTo{{8, 16385}}, "ResizeTo's size is (8, 16385)"},
      {CenterCrop{{16385, 8}}, "CenterCrop's size is (16385, 8)"},
      {RandomCrop{{8, 0}}, "RandomCrop's size is (8, 0)"},
      {RandomCrop{8, -4}, "RandomCrop's padding is -4"},
      {RandomHorizontalFlip{50}, "RandomHorizontalFlip's chance is 50; give a number from 0 to 1"},
      {RandomVerticalFlip{NAN}, "RandomVerticalFlip's chance is nan"},
      {RandomAffine{.degrees = {20, -20}}, "RandomAffine's degrees is (20, -20)"},
      {RandomAffine{.translate = {-0.1, 0}}, "RandomAffine's translate along x is -0.1"},
      {RandomAffine{.translate = {0, 10}}, "RandomAffine's translate along y is 10"},
      {RandomAffine{.scale = {0, 1}}, "RandomAffine's scale is (0, 1)"},
      {RandomAffine{.shear = {0, 90}}, "RandomAffine's shear is (0, 90)"},
      {ColorJitter{.brightness = -1}, "ColorJitter's brightness is -1"},
      {ColorJitter{.contrast = INFINITY}, "ColorJitter's contrast is inf"},
      {ColorJitter{.saturation = NAN}, "ColorJitter's saturation is nan"},
      {ColorJitter{.hue = 0.6}, "ColorJitter's hue is 0.6; give a number from 0 to 0.5"},
      {Solarize{257}, "Solarize's threshold is 257"},
      {GaussianBlur{.kernel_size = 4}, "GaussianBlur's kernel_size is 4"},
      {AutoAugment{"imagenet-mstd1"}, "no policy \"imagenet-mstd1\""},
      {AutoAugment{"v0-mstd"}, "no policy \"v0-mstd\""},
      {TrivialAugmentWide{shardread::Interpolation::kLanczos}, "cannot warp with lanczos"},
      {GaussianBlur{{0, 101}}, "GaussianBlur's radius is (0, 101)"},
      {RandomApply{{Grayscale{}}, 2}, "RandomApply's chance is 2"},
      {RandomChoice{}, "RandomChoice has no steps to choose from"},
      {EachFrame{{RandomApply{{Solarize{-1}}, 0}}}, "Solarize's threshold is -1"},
  };
  for (const auto& [step, part] : cases) CHECK_CONTAINS(Complaint({step, CenterCrop{8}}), part);
}

TEST_CASE("a RandAugment string is refused by the part that is wrong") {
  const std::pair<const char*, const char*> cases[] = {
      {"original", "\"original\" is not a RandAugment string"},
      {"v0-mstd0.5", "as a Python transform"},
      {"augmix-m5-w4", "\"augmix-m5-w4\" is not a RandAugment string"},
      {"random", "is not a RandAugment string"},
      {"", "is not a RandAugment string"},
      {"rand-m9-w0", "has the unknown key \"w\""},
      {"rand-mstdinf", "has the unknown key \"mstdinf\""},
      {"rand-\x1b", "unknown key \"\\x1b\""},
      {"rand-m7.5", "has \"m7.5\"; follow m with a whole number"},
      {"rand-n99999999999", "follow n with a whole number from 0 to 1000"},
      {"rand-p0.5x", "has \"p0.5x\"; follow p with a number"},
      {"rand-inc", "follow inc with a number"},
      {"rand-tweighted", "use t3a, t3aw or tweights"},
      {"rand-t3aw-n15", "15 different operations of 14; lower n"},
  };
  for (const auto& [config, part] : cases)
    CHECK_CONTAINS(Complaint({CenterCrop{8}, RandAugment{config}}), part);
}

TEST_CASE("steps nest 16 deep") {
  Step step = CenterCrop{8};
  for (int depth = 0; depth < 16; ++depth) step = EachFrame{{step}};
  REQUIRE_OK(Sequence::Make({step}));
  CHECK_CONTAINS(Complaint({RandomChoice{{step}}}), "EachFrame lies within 16 other steps");
}

TEST_CASE("the final size is found whichever way the draws go") {
  const auto size_of = [](const std::vector<Step>& steps) {
    return Must(Must(Sequence::Make(steps)).FixedSize());
  };
  CHECK(size_of({Resize{256}, CenterCrop{{10, 20}}, Grayscale{}}) == ImageSize{20, 10});
  CHECK(size_of({ResizeTo{{10, 25}}, Resize{5}}) == ImageSize{12, 5});
  CHECK(size_of({RandomApply{{Resize{9}}}, RandomCrop{8}}) == ImageSize{8, 8});
  CHECK(size_of({RandomChoice{{RandomCrop{8}, ResizeTo{8}}}}) == ImageSize{8, 8});
  CHECK(size_of({RandomChoice{{RandomCrop{8}, ResizeTo{9}}}, Resize{4}}) == ImageSize{4, 4});
  CHECK(size_of({CenterCrop{8}, RandomApply{{Resize{20}, RandomCrop{8}}}}) == ImageSize{8, 8});
  CHECK(size_of({RandomApply{{CenterCrop{8}}, 1}, RandomApply{{CenterCrop{4}}, 0}}) == ImageSize{8, 8});
  CHECK(size_of({EachFrame{{RandomResizedCrop{16384}}}}) == ImageSize{16384, 16384});

  const std::vector<Step> open[] = {{},
                                    {Resize{8}},
                                    {RandomApply{{CenterCrop{8}}}},
                                    {CenterCrop{8}, RandomApply{{Resize{4}}}},
                                    {RandomChoice{{CenterCrop{8}, CenterCrop{9}}}},
                                    {RandomChoice{{CenterCrop{8}, Grayscale{}}}}};
  for (const std::vector<Step>& steps : open) CHECK_CONTAINS(Complaint(steps), "no fixed size");
  CHECK_CONTAINS(Complaint({ResizeTo{{1, 100}}, Resize{200}}), "Resize leaves a size of (200, 20000)");
}

TEST_CASE("steps that change nothing give no operations") {
  const std::vector<Step> steps = {RandomResizedCrop{8, {1, 1}, {1, 1}},
                                   Resize{8},
                                   CenterCrop{8},
                                   RandomCrop{8},
                                   RandomHorizontalFlip{0},
                                   RandomAffine{},
                                   ColorJitter{},
                                   Solarize{256},
                                   GaussianBlur{{0, 0}},
                                   RandAugment{"rand-p0"}};
  CHECK(Draw(steps, {8, 8}, 1).empty());
}

TEST_CASE("an image that would grow too large is unsupported") {
  const Random random(Purpose::kAugment, {1});
  std::vector<Operation> operations;
  const std::vector<Step> growing[] = {{Resize{256}, Grayscale{}, CenterCrop{8}},
                                       {Resize{256}, ResizeTo{8}},
                                       {Resize{256}, RandomResizedCrop{8, {0.9, 1}, {1e-6, 1e-4}}},
                                       {Resize{16384}, CenterCrop{8}},
                                       {RandomCrop{8, 16384}}};
  for (const std::vector<Step>& steps : growing) {
    const absl::Status status =
        Must(Sequence::Make(steps)).Draw({1, 100000}, random, random, operations).status();
    CHECK(Unsupported.Matches(status));
    CHECK_FAILS(status, "would enlarge its 1x100000 pixels");
  }
}

TEST_CASE("the frames of a clip differ only within EachFrame") {
  // The frames reach the crop in different shapes, for which it needs different numbers of tries.
  const std::vector<Step> steps = {
      GaussianBlur{}, EachFrame{{GaussianBlur{}, RandomChoice{{ResizeTo{{90, 9}}, ResizeTo{30}}}}},
      RandomResizedCrop{8}, GaussianBlur{}};
  const auto radius = [](const Operation& operation) { return std::get<op::Adjust>(operation).amount; };
  std::set<double> before, within, after;
  for (uint64_t clip = 0; clip < 10; ++clip) {
    for (uint64_t frame = 0; frame < 10; ++frame) {
      const std::vector<Operation> operations = Draw(steps, {50, 40}, clip, frame);
      before.insert(radius(operations[0]));
      within.insert(radius(operations[1]));
      after.insert(radius(operations.back()));
    }
  }
  CHECK(before.size() == 10);
  CHECK(within.size() == 100);
  CHECK(after.size() == 10);
}

}  // namespace
}  // namespace shardpack::testing
