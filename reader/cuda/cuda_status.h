#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "common/base/status.h"

namespace shardpack {

// OK, or the DeviceError "cannot ACTION: cause; remedy".
absl::Status CudaStatus(cudaError_t error, std::string_view action);

}  // namespace shardpack
