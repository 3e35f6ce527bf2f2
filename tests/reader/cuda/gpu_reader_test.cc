#include "tests/reader/cuda/gpu_support.h"
#include "tests/support/datasets.h"

namespace shardpack::testing {
namespace {

using namespace shardread;

TEST_CASE("a reader's GPU batches equal its host batches, also when they are all held") {
  SKIP_WITHOUT_GPU();
  const TestDataset packed({.class_sizes = {50, 51}, .side = 60});
  const GpuStream stream = NewGpuStream();
  Options options = Quiet(8);
  options.recipe = GENERATE(Recipe::Train(32), Recipe::Deit(32));
  options.last = Last::kExact;
  options.dtype = GENERATE(DType::kUint8, DType::kFloat32, DType::kBFloat16);
  const std::vector<Seen> expected = ReadAll(Reader(packed.Open(), options).Epoch(1));

  options.device = shardread::Device::kCuda;
  options.stream = stream.get();
  std::vector<Batch> held;
  for (const Batch& batch : Reader(packed.Open(), options).Epoch(1)) held.push_back(batch);
  REQUIRE(held.size() == expected.size());
  for (size_t i = 0; i < held.size(); ++i) {
    std::string pixels(expected[i].pixels.size(), '\0');
    std::vector<int64_t> labels(held[i].size());
    REQUIRE_CUDA(cudaMemcpyAsync(pixels.data(), held[i].images(), pixels.size(), cudaMemcpyDeviceToHost,
                                 stream.get()));
    REQUIRE_CUDA(cudaMemcpyAsync(labels.data(), held[i].device_labels(), labels.size() * sizeof(int64_t),
                                 cudaMemcpyDeviceToHost, stream.get()));
    REQUIRE_CUDA(cudaStreamSynchronize(stream.get()));
    CHECK((pixels == expected[i].pixels));
    CHECK(labels == expected[i].labels);
  }
}

}  // namespace
}  // namespace shardpack::testing
