#include "reader/cuda/convert_kernel.h"

namespace shardpack {
namespace {

constexpr unsigned kBlockThreads = 256;
// Each thread takes its pixel through several images, which spreads the cost of starting a block.
constexpr int kMaxGridRows = 32;

__global__ void ConvertKernel(const Conversion conversion, const uint8_t* __restrict__ rgb,
                              void* __restrict__ out, int images) {
  const size_t pixel = size_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (pixel >= conversion.pixels) return;
  for (int image = blockIdx.y; image < images; image += gridDim.y) {
    ConvertPixel(conversion, rgb, out, image, pixel);
  }
}

}  // namespace

cudaError_t LoadConvertKernel() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, ConvertKernel);
}

cudaError_t LaunchConvertKernel(const Conversion& conversion, const uint8_t* rgb, void* out, int images,
                                cudaStream_t stream) {
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3((conversion.pixels + kBlockThreads - 1) / kBlockThreads,
                        images < kMaxGridRows ? images : kMaxGridRows);
  config.blockDim = dim3(kBlockThreads);
  config.stream = stream;
  // Unlike <<<>>>, this returns its own error rather than one left by an earlier call.
  return cudaLaunchKernelEx(&config, ConvertKernel, conversion, rgb, out, images);
}

}  // namespace shardpack
