#include <set>

#include "common/codec/encode.h"
#include "packer/job/pack.h"
#include "tests/support/datasets.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using namespace shardread;

constexpr int kShapedImages = 60;

// White images of many shapes, each with a box around its left half.
Dataset PackShapes(const TempDir& folder) {
  for (int number = 0; number < kShapedImages; ++number) {
    const ImageSize size{10 + number % 7 * 9, 12 + number % 5 * 11};
    const std::vector<uint8_t> white(3 * PixelsOf(size) + kImageSlack, 255);
    Spit(folder / absl::StrFormat("source/%d.png", number),
         Must(EncodePng({white.data(), size.width, size.height, size_t{3} * size.width})));
    Spit(folder / absl::StrFormat("source/%d.txt", number), "2 0.25 0.5 0.5 1");
  }
  REQUIRE_OK(Pack(
      {.input = {.roots = {folder / "source"}}, .output = folder / "out", .log = [](const std::string&) {}}));
  return Dataset::Open(folder / "out");
}

TEST_CASE("a padded batch has its images, their boxes and zeros where its pixel mask says") {
  const TempDir folder;
  Options options = Quiet(7);
  options.recipe = Recipe::DetrEval();
  options.recipe.views = {{{steps::RandomResize{{20, 50}, 70}}}};
  options.threads = 3;
  options.decode = GENERATE(DecodeOn::kCpu, DecodeOn::kCudaOnHost);
  options.outputs = {{"image"}, {"real", Output::Kind::kPixelMask}, {"boxes", Output::Kind::kObjects}};
  Reader reader(PackShapes(folder), options);
  int rows = 0;
  for (const Batch& batch : reader.Epoch(0)) {
    const OutputTensor real = batch.tensor("real");
    const int64_t height = real.shape[1], width = real.shape[2];
    REQUIRE(batch.tensor("image").shape == std::vector<int64_t>{batch.size(), 3, height, width});
    for (int row = 0; row < batch.size(); ++row, ++rows) {
      const auto* blue =
          static_cast<const float*>(batch.tensor("image").data) + (3 * row + 2) * height * width;
      const auto* flags = static_cast<const bool*>(real.data) + row * height * width;
      CHECK(std::equal(flags, flags + height * width, blue,
                       [](bool flag, float value) { return flag ? value > 2 : value == 0; }));
      const Objects& objects = batch.objects("boxes")[row];
      REQUIRE(objects.labels == std::vector<int64_t>{2});
      CHECK(2 * objects.boxes[0][2] * objects.boxes[0][3] == std::count(flags, flags + height * width, true));
    }
    CHECK_CONTAINS(Thrown(ErrorCode::kInvalidArgument, [&] { batch.list("boxes"); }), "use Batch::objects");
  }
  CHECK(rows == kShapedImages);
}

TEST_CASE("buckets deliver each sample once across a resume on more ranks") {
  const TempDir folder;
  const Dataset dataset = PackShapes(folder);
  std::string state;
  std::vector<Seen> seen;
  std::set<std::vector<int64_t>> shapes;
  for (const int ranks : {2, 3}) {
    const std::string start = state;
    for (int rank = 0; rank < ranks; ++rank) {
      Options options = Quiet(2, rank, ranks);
      std::tie(options.recipe, options.last, options.shuffle_window) =
          std::tuple(Recipe::Buckets(32, 8), Last::kExact, 7);
      Reader reader(dataset, options);
      if (!start.empty()) reader.LoadState(start);
      for (const Batch& batch : reader.Epoch(0)) {
        seen.push_back(See(batch));
        shapes.insert({batch.shape()[2], batch.shape()[3]});
        if (start.empty() && batch.step() == 4) break;
      }
      state = reader.SaveState();
    }
  }
  CHECK(SortedIds(seen) == Iota(kShapedImages));
  CHECK(shapes.size() > 4);
}

}  // namespace
}  // namespace shardpack::testing
