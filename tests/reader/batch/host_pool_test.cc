#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <set>

#include "tests/reader/batch/batch_samples.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

const TensorFormat kPacked = MakeFormat(224, 224, shardread::DType::kUint8, shardread::Layout::kNHWC);

bool IsMapped(void* page) { return msync(page, 1, MS_ASYNC) == 0; }

TEST_CASE("a host batch holds its converted images, also after its pool is gone") {
  for (const TensorFormat& format : EveryFormat(13, 7)) {
    auto pool = NewHostPool({format, 5});
    const auto batch = Must(pool->Acquire());
    pool.reset();
    const SampleBatch sample(format, 1, 5);
    REQUIRE_OK(sample.PublishTo(*batch));
    REQUIRE_OK(batch->UseOn(nullptr));
    CHECK(std::memcmp(batch->images(), sample.expected.data(), sample.images_bytes()) == 0);
    CHECK(reinterpret_cast<uintptr_t>(batch->images()) % 64 == 0);
    CHECK(batch->device_labels() == nullptr);
  }
}

TEST_CASE("packed bytes are decoded straight into a host batch that starts on a huge page") {
  const auto batch = Must(NewHostPool({kPacked, 32})->Acquire());
  CHECK(static_cast<void*>(batch->Target(3) - 3 * kPacked.image_bytes()) == batch->images());
  CHECK(reinterpret_cast<uintptr_t>(batch->images()) % (2 << 20) == 0);
}

TEST_CASE("the host pool reuses its buffers however many batches are held") {
  const size_t held = GENERATE(1, 4, 12);
  const auto pool = NewHostPool({kPacked, 1, 2});
  std::deque<std::unique_ptr<BatchMemory>> batches;
  size_t fresh = 0;
  for (int step = 0; step < 100; ++step) {
    batches.push_back(Must(pool->Acquire()));
    auto* mark = static_cast<uint8_t*>(batches.back()->images());
    fresh += *mark == 0;
    *mark = 1;
    if (batches.size() == held) batches.pop_front();
  }
  CHECK(fresh == held);
}

TEST_CASE("the host pool returns surplus buffers to the system") {
  auto pool = NewHostPool({kPacked, 1, 2});
  std::vector<std::unique_ptr<BatchMemory>> batches;
  std::set<void*> buffers;
  for (int i = 0; i < 12; ++i) buffers.insert(batches.emplace_back(Must(pool->Acquire()))->images());
  REQUIRE(buffers.size() == 12);
  batches.clear();
  const auto kept = std::count_if(buffers.begin(), buffers.end(), IsMapped);
  pool.reset();
  const auto left = std::count_if(buffers.begin(), buffers.end(), IsMapped);
  CHECK(kept == 4);
  CHECK(left == 0);
}

TEST_CASE("a host batch that cannot fit in memory is an error") {
  CHECK_FAILS(NewHostPool({MakeFormat(1 << 20, 1 << 20, kPacked.dtype, kPacked.layout), 1 << 20})->Acquire(),
              "smaller batch size");
}

}  // namespace
}  // namespace shardpack::testing
