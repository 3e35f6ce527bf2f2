#include <cstring>
#include <deque>
#include <thread>

#include "tests/reader/batch/batch_samples.h"
#include "tests/reader/cuda/gpu_support.h"

namespace shardpack::testing {
namespace {

constexpr int kBatchSize = 8;
const TensorFormat kFormat = MakeFormat(96, 64, shardread::DType::kFloat32, shardread::Layout::kNCHW);

// A sample, and the place where a stream puts what it finds in the batch.
class Probe {
 public:
  Probe(const TensorFormat& format, int number, int images)
      : sample_(format, number, images), seen_(NewPinnedBytes(sample_.expected.size())) {
    std::memset(seen_.get(), 0, sample_.expected.size());
  }

  std::unique_ptr<BatchMemory> Publish(BatchPool& pool) const {
    auto batch = Must(pool.Acquire());
    REQUIRE_OK(sample_.PublishTo(*batch));
    return batch;
  }

  void Read(BatchMemory& batch, cudaStream_t stream, int delay_ms) {
    REQUIRE_OK(batch.UseOn(stream));
    if (delay_ms > 0) REQUIRE_CUDA(LaunchSlowKernel(stream, delay_ms));
    auto* seen = static_cast<uint8_t*>(seen_.get());
    REQUIRE_CUDA(
        cudaMemcpyAsync(seen, batch.images(), sample_.images_bytes(), cudaMemcpyDeviceToHost, stream));
    REQUIRE_CUDA(cudaMemcpyAsync(seen + sample_.images_bytes(), batch.device_labels(), sample_.labels_bytes(),
                                 cudaMemcpyDeviceToHost, stream));
  }

  bool SawItsBatch() const {
    REQUIRE_CUDA(cudaDeviceSynchronize());
    return std::memcmp(seen_.get(), sample_.expected.data(), sample_.expected.size()) == 0;
  }

 private:
  SampleBatch sample_;
  PinnedBytes seen_;
};

// Made ahead, since pinning memory may wait for the GPU and so hide a race.
std::deque<Probe> MakeProbes(int count) {
  std::deque<Probe> probes;
  for (int number = 0; number < count; ++number) probes.emplace_back(kFormat, number, kBatchSize);
  return probes;
}

TEST_CASE("the GPU gives the host's bits for every type and layout") {
  SKIP_WITHOUT_GPU();
  const GpuStream stream = NewGpuStream();
  for (TensorFormat format : EveryFormat(61, 37)) {
    for (const float deviation : {0.229f, 1e-6f, 1e5f}) {  // The last two overflow and underflow a half.
      format.std[0] = deviation;
      const auto pool = Must(NewCudaPool({format, 70}, 0));
      for (const int images : {70, 1}) {
        CAPTURE(format.dtype, format.layout, deviation, images);
        Probe probe(format, images, images);
        probe.Read(*probe.Publish(*pool), stream.get(), 0);
        CHECK(probe.SawItsBatch());
      }
      REQUIRE_OK(Must(pool->Acquire())->Publish({}));
    }
  }
}

TEST_CASE("batches stay intact while slow kernels are queued") {
  SKIP_WITHOUT_GPU();
  const size_t hold = GENERATE(0, 10);
  const GpuStream own = NewGpuStream();
  for (cudaStream_t stream : {own.get(), cudaStream_t{}, cudaStreamPerThread}) {
    std::deque<Probe> probes = MakeProbes(40);
    const auto pool = Must(NewCudaPool({kFormat, kBatchSize}, 0));
    std::deque<std::unique_ptr<BatchMemory>> held;
    for (Probe& probe : probes) {
      probe.Read(*held.emplace_back(probe.Publish(*pool)), stream, 20);
      if (held.size() > hold) std::thread([&held] { held.pop_front(); }).join();
    }
    for (const Probe& probe : probes) CHECK(probe.SawItsBatch());
  }
}

TEST_CASE("a batch is reused only after the slowest of its streams") {
  SKIP_WITHOUT_GPU();
  const GpuStream streams[] = {NewGpuStream(), NewGpuStream()};
  std::deque<Probe> fast = MakeProbes(12), slow = MakeProbes(12);
  const auto pool = Must(NewCudaPool({kFormat, kBatchSize}, 0));
  for (size_t i = 0; i < fast.size(); ++i) {
    const auto batch = fast[i].Publish(*pool);
    Probe& first = i % 2 == 0 ? fast[i] : slow[i];
    Probe& second = i % 2 == 0 ? slow[i] : fast[i];
    first.Read(*batch, streams[0].get(), i % 2 == 0 ? 0 : 30);
    second.Read(*batch, streams[1].get(), i % 2 == 0 ? 30 : 0);
  }
  for (size_t i = 0; i < fast.size(); ++i) {
    CHECK(fast[i].SawItsBatch());
    CHECK(slow[i].SawItsBatch());
  }
}

TEST_CASE("a GPU batch outlives its pool, and may be dropped with work queued") {
  SKIP_WITHOUT_GPU();
  const GpuStream stream = NewGpuStream();
  Probe probe(kFormat, 0, kBatchSize);
  auto pool = Must(NewCudaPool({kFormat, kBatchSize}, 0));
  auto batch = probe.Publish(*pool);
  pool.reset();
  probe.Read(*batch, stream.get(), 100);
  batch.reset();
  CHECK(probe.SawItsBatch());
}

TEST_CASE("a pool on another GPU leaves the current device alone and refuses its streams") {
  SKIP_WITHOUT_GPU();
  if (Must(CudaDeviceCount()) < 2) SKIP_BECAUSE("this test needs two GPUs");
  const GpuStream stream = NewGpuStream();
  const auto pool = Must(NewCudaPool({kFormat, kBatchSize}, 1));
  const auto batch = Probe(kFormat, 0, kBatchSize).Publish(*pool);
  cudaPointerAttributes attributes;
  REQUIRE_CUDA(cudaPointerGetAttributes(&attributes, batch->images()));
  CHECK(attributes.device == 1);
  CHECK_FAILS(batch->UseOn(stream.get()), "a stream of the reader's GPU");
  cudaGetLastError();  // Later tests must not meet that error.
  int current = -1;
  REQUIRE_CUDA(cudaGetDevice(&current));
  CHECK(current == 0);
}

TEST_CASE("the GPU gives the host's bits for clips, erasing and extra bytes") {
  SKIP_WITHOUT_GPU();
  const GpuStream stream = NewGpuStream();
  for (const TensorFormat& format : EveryFormat(61, 37)) {
    const BatchPoolOptions options = WithEveryPart(format);
    const auto pool = Must(NewCudaPool(options, 0));
    for (int number = 0; number < 10; ++number) {
      const int rows = 5 - number % 3;
      const auto batch = Must(pool->Acquire());
      REQUIRE_OK(PublishEveryPart(options, number, rows, *batch));
      REQUIRE_OK(batch->UseOn(stream.get()));
      const size_t images = format.image_bytes() * options.frames * rows,
                   extra = rows * options.extra_row_bytes;
      Bytes seen(images + extra);
      REQUIRE_CUDA(
          cudaMemcpyAsync(seen.data(), batch->images(), images, cudaMemcpyDeviceToHost, stream.get()));
      REQUIRE_CUDA(
          cudaMemcpyAsync(seen.data() + images, batch->extra(), extra, cudaMemcpyDeviceToHost, stream.get()));
      REQUIRE_CUDA(cudaStreamSynchronize(stream.get()));
      CHECK((seen == EveryPartOnHost(options, number, rows)));
    }
  }
}

}  // namespace
}  // namespace shardpack::testing
