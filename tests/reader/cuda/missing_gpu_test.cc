#include "reader/cuda/cuda_device.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

TEST_CASE("asking for a GPU that is not there is an error with a remedy") {
  const absl::StatusOr<int> count = CudaDeviceCount();
  for (const int device : {-1, count.value_or(0)}) {
    const auto opened = OpenCudaDevice(device);
    CHECK(DeviceError.Matches(opened.status()));
    CHECK_FAILS(opened, "cannot use ");
    CHECK_FAILS(opened, count.ok() ? "set cuda_device" : "read batches on the CPU");
    if (!count.ok()) CHECK(opened.status() == count.status());
  }
}

}  // namespace
}  // namespace shardpack::testing
