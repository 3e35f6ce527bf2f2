// Batches on an NVIDIA GPU. In a build without CUDA, both functions return an error that says so.
#pragma once

#include <memory>

#include "common/base/status.h"
#include "reader/batch/batch_pool.h"

namespace shardpack {

// At least 1: no driver or no GPU is a DeviceError.
absl::StatusOr<int> CudaDeviceCount();

// The pool's streams are cudaStream_t of that device. No call changes its thread's current device.
absl::StatusOr<std::unique_ptr<BatchPool>> NewCudaPool(const BatchPoolOptions& options, int device);

}  // namespace shardpack
