// For tests that need a real GPU.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "reader/cuda/cuda_device.h"
#include "tests/reader/cuda/slow_kernel.h"
#include "tests/support/test.h"

#define SKIP_WITHOUT_GPU()                                                   \
  do {                                                                       \
    const absl::Status gpu_status = ::shardpack::CudaDeviceCount().status(); \
    if (!gpu_status.ok()) SKIP_BECAUSE(::shardpack::Message(gpu_status));    \
  } while (false)

#define REQUIRE_CUDA(call) REQUIRE(std::string(cudaGetErrorName(call)) == "cudaSuccess")

namespace shardpack::testing {

using GpuStream = std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)>;
using PinnedBytes = std::unique_ptr<void, cudaError_t (*)(void*)>;

// Non-blocking, so that the default stream cannot hide a missing wait.
inline GpuStream NewGpuStream() {
  cudaStream_t stream = nullptr;
  REQUIRE_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

inline PinnedBytes NewPinnedBytes(size_t bytes) {
  void* memory = nullptr;
  REQUIRE_CUDA(cudaHostAlloc(&memory, bytes, cudaHostAllocDefault));
  return {memory, cudaFreeHost};
}

}  // namespace shardpack::testing
