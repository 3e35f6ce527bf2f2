// NVIDIA GPUs. In a build without CUDA, both functions return an error that says so.
#pragma once

#include <memory>

#include "common/base/status.h"
#include "reader/batch/device.h"

namespace shardpack {

// At least 1: no driver or no GPU is a DeviceError.
absl::StatusOr<int> CudaDeviceCount();

// Its streams are cudaStream_t of that GPU. No call changes its thread's current device.
absl::StatusOr<std::shared_ptr<Device>> OpenCudaDevice(int device);

}  // namespace shardpack
