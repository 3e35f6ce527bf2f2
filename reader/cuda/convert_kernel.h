#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "reader/batch/element.h"

namespace shardpack {

// Loads the kernel into the current context. Left to the first launch, that could wait for the whole GPU.
cudaError_t LoadConvertKernel();

// Casts, normalises and lays out one or more images of packed RGB.
cudaError_t LaunchConvertKernel(const Conversion& conversion, const uint8_t* rgb, void* out, int images,
                                cudaStream_t stream);

}  // namespace shardpack
