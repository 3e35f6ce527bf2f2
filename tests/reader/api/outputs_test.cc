#include <cstring>

#include "tests/support/datasets.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using namespace shardread;
using OutputKind = Output::Kind;

TEST_CASE("outputs are the batch's named tensors and lists, with the pixels of the recipe's views") {
  const TestDataset packed({.class_sizes = {10, 11}, .side = 40});
  const Dataset dataset = packed.Open();
  const ColumnValues widths = dataset.ReadColumn("image_width");
  Options plain = Quiet(8);
  plain.recipe.views = {Recipe::Train(12).views[0], Recipe::Train(8).views[0]};
  plain.last = Last::kPad;
  Options options = plain;
  options.decode = GENERATE(DecodeOn::kCpu, DecodeOn::kCudaOnHost);
  options.outputs = {{.name = "labels", .kind = OutputKind::kImage, .view = 1},
                     {"path", OutputKind::kPath},
                     {"width", OutputKind::kColumn, {"image_width"}},
                     {"class", OutputKind::kMultiHot, {"class"}},
                     {"file", OutputKind::kBytes, {"jpg"}}};
  Reader reader(dataset, options);
  CHECK(reader.multi_hot_values("class") == dataset.classes());
  Batches expected = Reader(dataset, plain).Epoch(0);
  for (const Batch& batch : reader.Epoch(0)) {
    const Batch views = expected.Next().value();
    const OutputTensor images = batch.tensor("labels");
    REQUIRE(images.shape == views.shape(1));
    CHECK(std::memcmp(images.data, views.images(1), sizeof(float) * 8 * 3 * 8 * 8) == 0);
    REQUIRE(batch.tensor("width").type == ElementType::kInt64);
    for (int row = 0; row < batch.size(); ++row) {
      const int64_t id = batch.ids()[row];
      CHECK(batch.list("path")[row] == dataset.SourcePath(id));
      CHECK(batch.list("file")[row] == dataset.Get(id).field("jpg"));
      CHECK(static_cast<int64_t*>(batch.tensor("width").data)[row] == widths.integers[id]);
      CHECK(static_cast<float*>(batch.tensor("class").data)[2 * row + 1] == batch.labels()[row]);
      CHECK(batch.missing("width")[row] == 0);
    }
    CHECK(batch.views() == 0);
    CHECK_CONTAINS(Thrown(ErrorCode::kInvalidArgument, [&] { batch.tensor("path"); }), "use Batch::list");
    CHECK_CONTAINS(Thrown(ErrorCode::kInvalidArgument, [&] { batch.list("none"); }), "no output 'none'");
    CHECK_CONTAINS(Thrown(ErrorCode::kInvalidArgument, [&] { batch.sample(0); }), "no outputs");
    CHECK_CONTAINS(Thrown(ErrorCode::kInvalidArgument, [&] { batch.images(); }), "by name");
  }
  CHECK(!expected.Next());
}

}  // namespace
}  // namespace shardpack::testing
