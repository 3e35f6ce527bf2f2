#include "reader/cpu/cpu_renderer.h"
#include "reader/pipeline/pipeline.h"
#include "reader/setup/setup.h"
#include "tests/support/datasets.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

// Takes many rows at once, as a GPU would. It reads headers apart from rendering, so it has only the jobs to
// go by.
class WideRenderer final : public Renderer {
 public:
  explicit WideRenderer(size_t& most_jobs) : most_jobs_(most_jobs) {}

  absl::StatusOr<ImageHeader> ReadHeader(std::string_view encoded) override {
    return NewCpuRenderer()->ReadHeader(encoded);
  }
  int rows_at_once() const override { return 5; }
  void Render(std::span<const ImageJob> jobs, std::span<absl::Status> results) override {
    most_jobs_ = std::max(most_jobs_, jobs.size());
    NewCpuRenderer()->Render(jobs, results);
  }
  int TakeSeekPointCount() override { return 0; }

 private:
  size_t& most_jobs_;
};

TEST_CASE("a renderer that takes many rows at once gives the reader's own batches") {
  const TestDataset packed({{10, 8}});
  shardread::Options options = Quiet(9);
  options.threads = 1;
  options.recipe = shardread::Recipe::Deit(16);
  if (GENERATE(false, true)) options.recipe.mixup.emplace();
  const ReaderSetup setup = Must(ReaderSetup::Make({{Must(StoredDataset::Open(packed.path()))}}, options));
  size_t most_jobs = 0;
  const Backend backend{NewHostPool, [&] { return std::make_unique<WideRenderer>(most_jobs); }};
  const auto maker = Must(BatchMaker::Make(Must(setup.FillSpecFor(options.recipe)), backend, 9, 1000));
  Meters meters;
  Pipeline pipeline({setup.plan, setup.FetchOptionsFor(maker->spec()), 1}, *maker, meters,
                    Position::Start(setup.plan, 0));

  for (const Seen& expected : ReadAll(shardread::Reader(packed.Open(), options).Epoch(0))) {
    REQUIRE(pipeline.Wait(60));
    const BatchData batch = Must(pipeline.Take());
    const NamedTensor& images = *batch.Find(kImagesTensor);
    CHECK(batch.ids == expected.ids);
    CHECK((std::string_view(static_cast<const char*>(images.memory->data()), images.bytes()) ==
           expected.pixels));
  }
  CHECK(most_jobs == (options.recipe.mixup ? 6 : 5));
}

}  // namespace
}  // namespace shardpack::testing
