#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "common/base/status.h"

namespace shardpack {

// Runs CUDA calls on one GPU from any thread, and leaves that thread as it was.
//
// Switching back with cudaSetDevice would not do. A thread that never chose a GPU reports GPU 0, and
// setting it creates a context there: hundreds of megabytes of GPU 0's memory for every rank.
class CudaContext {
 public:
  // The GPU's primary context, which the trainer's CUDA runtime uses too.
  static absl::StatusOr<CudaContext> Open(int device);

  // `call` returns a cudaError_t. It is not run once the driver has shut down at process exit.
  template <typename Call>
  cudaError_t Run(const Call& call) const {
    // The driver and the runtime give their errors the same numbers.
    if (const CUresult result = push_(context_); result != CUDA_SUCCESS)
      return static_cast<cudaError_t>(result);
    // In the default mode, our allocations and waits would break a graph capture on the trainer's thread.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaError_t error = cudaThreadExchangeStreamCaptureMode(&mode);
    if (error == cudaSuccess) {
      error = call();
      cudaThreadExchangeStreamCaptureMode(&mode);
    }
    CUcontext popped = nullptr;
    pop_(&popped);
    return error;
  }

 private:
  CudaContext() = default;
  cudaError_t Attach(int device);

  CUcontext context_ = nullptr;
  decltype(&cuCtxPushCurrent) push_ = nullptr;
  decltype(&cuCtxPopCurrent) pop_ = nullptr;
};

}  // namespace shardpack
