#pragma once

#include <cuda_runtime_api.h>

namespace shardpack::testing {

// Keeps the stream busy, as a training step does.
cudaError_t LaunchSlowKernel(cudaStream_t stream, int milliseconds);

}  // namespace shardpack::testing
