#include "tests/reader/cuda/slow_kernel.h"

namespace shardpack::testing {
namespace {

__device__ unsigned long long Nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void Spin(int milliseconds) {
  const unsigned long long end = Nanoseconds() + milliseconds * 1000000ull;
  while (Nanoseconds() < end) __nanosleep(10000);
}

}  // namespace

cudaError_t LaunchSlowKernel(cudaStream_t stream, int milliseconds) {
  Spin<<<1, 1, 0, stream>>>(milliseconds);
  return cudaGetLastError();
}

}  // namespace shardpack::testing
