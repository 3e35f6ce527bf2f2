// The Python tests compare the best target with Pillow. These tie the other targets to it.
#include "reader/cpu/canvas.h"

#include <hwy/targets.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "reader/recipe/affine.h"
#include "reader/recipe/sequence.h"
#include "tests/reader/cpu/random_steps.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using Bytes = std::vector<uint8_t>;
using Kind = op::Adjust::Kind;

Bytes Noise(size_t count, int least, int most, Random& random) {
  Bytes bytes(count);
  for (uint8_t& byte : bytes) byte = least + random.Below(most - least + 1);
  return bytes;
}

Bytes Apply(Canvas& canvas, const Bytes& pixels, ImageSize size, std::span<const Operation> operations) {
  const size_t channels = pixels.size() / size.width / size.height;
  std::memcpy(canvas.Reset(size), pixels.data(), pixels.size());
  canvas.Apply(operations);
  return {canvas.pixels(), canvas.pixels() + channels * canvas.size().width * canvas.size().height};
}

// A new canvas has no spare room, so a sanitizer sees any overrun. `used` holds stale bytes instead.
bool SameOnEveryTarget(Canvas& used, const Bytes& rgb, ImageSize size,
                       std::span<const Operation> operations) {
  const Bytes expected = Apply(used, rgb, size, operations);
  bool same = true;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    Canvas canvas(Canvas::Content::kRgb);
    hwy::SetSupportedTargetsForTest(target);
    const bool matches = Apply(canvas, rgb, size, operations) == expected;
    hwy::SetSupportedTargetsForTest(0);
    if (!matches) UNSCOPED_INFO("differs on " << hwy::TargetName(target));
    same = same && matches;
  }
  return same;
}

std::vector<Operation> EveryKernel(ImageSize size) {
  std::vector<Operation> operations = {
      op::Adjust{Kind::kGrayscale},       op::Adjust{Kind::kInvert},       op::Adjust{Kind::kAutoContrast},
      op::Adjust{Kind::kEqualize},        op::Adjust{Kind::kPosterize, 3}, op::Adjust{Kind::kSolarize, 77},
      op::Adjust{Kind::kSolarizeAdd, 99}, op::Adjust{Kind::kHue, -0.3},    op::Adjust{Kind::kHue, 0.11}};
  for (const Kind kind :
       {Kind::kBrightness, Kind::kContrast, Kind::kSaturation, Kind::kSharpness, Kind::kBlur}) {
    for (const double amount : {0.37, 1.63, 7.0, 256.0}) operations.emplace_back(op::Adjust{kind, amount});
  }
  for (const Matrix& matrix :
       {RotationMatrix(size, 21), RotationMatrix(size, -170), Matrix{1, 0.21, 0, 0, 1, 0},
        Matrix{1, 0, 0, -0.21, 1, 0}, Matrix{1, 0, -0.3, 0, 1, 0}, Matrix{1, 0, 0, 0, 1, 0.4},
        Matrix{1e12, 0, -5e11, 0, 1, 0}}) {
    for (const Filter filter : {Filter::kBilinear, Filter::kBicubic})
      operations.emplace_back(op::Warp{matrix, filter, {1, 2, 3}});
  }
  return operations;
}

TEST_CASE("every target gives the same bytes for each operation") {
  Random random(Purpose::kAugment, {1});
  Canvas used(Canvas::Content::kRgb);
  for (const ImageSize size :
       {ImageSize{1031, 5}, {67, 45}, {32, 32}, {3, 3}, {2, 9}, {1, 70}, {70, 1}, {1, 1}}) {
    const Bytes rgb = Noise(size_t{3} * size.width * size.height, 3, 250, random);
    const std::vector<Operation> operations = EveryKernel(size);
    for (size_t i = 0; i < operations.size(); ++i) {
      CAPTURE(size.width, size.height, i);
      CHECK(SameOnEveryTarget(used, rgb, size, {&operations[i], 1}));
    }
  }
}

TEST_CASE("every target turns the hues of many colours alike") {
  Random random(Purpose::kAugment, {2});
  Canvas used(Canvas::Content::kRgb);
  const Operation turn = op::Adjust{Kind::kHue, 0.2};
  CHECK(SameOnEveryTarget(used, Noise(size_t{3} * 1024 * 512, 0, 255, random), {1024, 512}, {&turn, 1}));
}

TEST_CASE("a warp keeps a flat colour") {
  Canvas canvas(Canvas::Content::kRgb);
  const ImageSize size = {41, 37};
  for (int level = 0; level < 256; ++level) {
    const auto byte = static_cast<uint8_t>(level);
    const Bytes flat(size_t{3} * size.width * size.height, byte);
    for (const Filter filter : {Filter::kBilinear, Filter::kBicubic}) {
      const Operation warps[] = {op::Warp{RotationMatrix(size, level + 0.5), filter, {byte, byte, byte}},
                                 op::Warp{{1, 0.123, 0, 0, 1, 0}, filter, {byte, byte, byte}}};
      CAPTURE(level);
      CHECK((Apply(canvas, flat, size, warps) == flat));
    }
  }
}

TEST_CASE("random steps on tiny images end in their size, and give masks no new values") {
  Canvas rgb(Canvas::Content::kRgb);
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    std::vector<Operation> operations;
    CAPTURE(seed);
    Random random(Purpose::kAugment, {3, seed});
    const Sequence sequence = Must(Sequence::Make(RandomSteps(random)));
    const auto side = [&] { return static_cast<int>(1 + random.Below(1 + random.Below(20))); };
    const ImageSize size = {side(), side()};
    REQUIRE_OK(sequence.Draw(size, random, Random(Purpose::kAugment, {4, seed}), operations));

    const size_t pixels = static_cast<size_t>(size.width) * size.height;
    REQUIRE(SameOnEveryTarget(rgb, Noise(3 * pixels, 0, 255, random), size, operations));
    REQUIRE(rgb.size() == Must(sequence.FixedSize()));

    Bytes labels = Noise(pixels, 1, 3, random);
    for (uint8_t& label : labels) label *= 50;
    Canvas mask(Canvas::Content::kMask);
    labels = Apply(mask, labels, size, operations);
    REQUIRE(mask.size() == Must(sequence.FixedSize()));
    REQUIRE(std::all_of(labels.begin(), labels.end(), [](int label) {
      return label == 50 || label == 100 || label == 150 || label == 255;
    }));
  }
}

TEST_CASE("the centre of a very thin image is cut without resizing all of it") {
  const Sequence sequence =
      Must(Sequence::Make({shardread::steps::Resize{256}, shardread::steps::CenterCrop{224}}));
  const ImageSize size = {1, 30000};
  const Random random(Purpose::kAugment, {5});
  std::vector<Operation> operations;
  REQUIRE_OK(sequence.Draw(size, random, random, operations));
  for (const int channels : {1, 3}) {
    Bytes pixels(channels * size.height, 0);
    std::fill_n(pixels.begin() + channels * (size.height / 2 - 2), channels * 4, 77);
    Canvas canvas(channels == 1 ? Canvas::Content::kMask : Canvas::Content::kRgb);
    CHECK((Apply(canvas, pixels, size, operations) == Bytes(channels * 224 * 224, 77)));
  }
}

}  // namespace
}  // namespace shardpack::testing
