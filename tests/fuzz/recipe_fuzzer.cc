// RandAugment's and AutoAugment's strings, through to the pixels. The input is such a string.
#include <cmath>

#include "common/base/hash.h"
#include "reader/cpu/canvas.h"
#include "reader/recipe/rand_augment.h"
#include "reader/recipe/sequence.h"
#include "tests/fuzz/fuzzer.h"

namespace shardpack::testing {
namespace {

constexpr ImageSize kSize{11, 7};
constexpr size_t kMostApplied = 8;

void CheckFinite(const Operation& operation) {
  if (const auto* adjust = std::get_if<op::Adjust>(&operation)) FUZZ_REQUIRE(std::isfinite(adjust->amount));
  if (const auto* warp = std::get_if<op::Warp>(&operation)) {
    for (const double entry : warp->matrix) FUZZ_REQUIRE(std::isfinite(entry));
  }
}

void Apply(std::span<const Operation> operations, Canvas& canvas, int channels, Random& random) {
  uint8_t* pixels = canvas.Reset(kSize);
  for (int i = 0; i < channels * kSize.width * kSize.height; ++i) pixels[i] = random.Next();
  canvas.Apply(operations);
  FUZZ_REQUIRE(canvas.size() == kSize);
}

}  // namespace

std::vector<std::string> Seeds() {
  return {"rand",
          "rand-m9-mstd0.5-inc1",
          "rand-m7-n4-p1.0-mstd101",
          "rand-m999-mmax1000-n8-p1",
          "rand-m900-mmax900-n8-p1-inc1-mstd1e2",
          "rand-t3a-m5-p0.9",
          "rand-t3aw-n14-m30-mmax30",
          "rand-tweights-n15-p1",
          "svhn",
          "original-mstd0.5",
          "v0r-mstd1e5",
          "3a"};
}

bool Fuzz(std::string_view input) {
  namespace steps = shardread::steps;
  static Canvas image(Canvas::Content::kRgb), mask(Canvas::Content::kMask);
  const absl::StatusOr<RandAugmentPolicy> policy = RandAugmentPolicy::Parse(input);
  const shardread::Step step = Accepted(policy) ? shardread::Step(steps::RandAugment{std::string(input)})
                                                : steps::AutoAugment{std::string(input)};
  const absl::StatusOr<Sequence> sequence =
      Sequence::Make({steps::CenterCrop{{kSize.height, kSize.width}}, step});
  FUZZ_REQUIRE(Accepted(sequence) || !policy.ok());
  if (!sequence.ok()) return false;
  const int layers = policy.ok() ? policy->layers() : 2;

  Random random(Purpose::kView, {Hash(input)});
  std::vector<Operation> operations;
  FUZZ_REQUIRE(sequence->Draw(kSize, random, random, operations).ok());
  FUZZ_REQUIRE(layers >= 0 && std::ssize(operations) <= 1 + layers);
  for (const Operation& operation : operations) CheckFinite(operation);
  operations.resize(std::min(operations.size(), kMostApplied));
  Apply(operations, image, 3, random);
  Apply(operations, mask, 1, random);
  return true;
}

}  // namespace shardpack::testing
