#include "reader/cuda/cuda_pool.h"
#include "tests/reader/batch/batch_samples.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

TEST_CASE("asking for a GPU that is not there is an error with a remedy") {
  const absl::StatusOr<int> count = CudaDeviceCount();
  for (const int device : {-1, count.value_or(0)}) {
    const auto pool = NewCudaPool({EveryFormat(8, 8)[0], 1}, device);
    CHECK(DeviceError.Matches(pool.status()));
    CHECK_FAILS(pool, "cannot use ");
    CHECK_FAILS(pool, count.ok() ? "set cuda_device" : "read batches on the CPU");
    if (!count.ok()) CHECK(pool.status() == count.status());
  }
}

}  // namespace
}  // namespace shardpack::testing
