#include "reader/cuda/cuda_status.h"

#include <string>

#include "common/base/text.h"

namespace shardpack {
namespace {

std::string VersionText(int version) { return absl::StrFormat("%d.%d", version / 1000, version % 1000 / 10); }

std::string ExplainDriver() {
  int version = 0;
  if (cudaDriverGetVersion(&version) != cudaSuccess || version == 0) {
    return "no NVIDIA driver was found; install one (in a container, start it with --gpus all), or read "
           "batches on the CPU";
  }
  return absl::StrFormat(
      "the NVIDIA driver supports CUDA %s, but shardpack was built with CUDA %s; update the driver, or "
      "rebuild with an older toolkit",
      VersionText(version), VersionText(CUDART_VERSION));
}

std::string ExplainNoDevice() {
  if (const auto visible = GetEnv("CUDA_VISIBLE_DEVICES")) {
    return absl::StrFormat("CUDA_VISIBLE_DEVICES=%s names no GPU; correct it, or read batches on the CPU",
                           Printable(*visible));
  }
  return "no GPU is visible; check nvidia-smi and that CUDA_VISIBLE_DEVICES is not empty, or read batches on "
         "the CPU";
}

std::string Explain(cudaError_t error) {
  switch (error) {
    case cudaErrorInsufficientDriver:
      return ExplainDriver();
    case cudaErrorNoDevice:
      return ExplainNoDevice();
    case cudaErrorStubLibrary:
      return "the toolkit's stub was loaded in place of the NVIDIA driver; take its stubs folder out of "
             "LD_LIBRARY_PATH, or read batches on the CPU";
    case cudaErrorMemoryAllocation:
      return "out of memory; use a smaller batch size or hold fewer batches";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return "this build has no code for the GPU; rebuild with -DCMAKE_CUDA_ARCHITECTURES=native";
    case cudaErrorInvalidResourceHandle:
      return "the stream is not valid here; use a stream of the reader's GPU that outlives the batch";
    case cudaErrorInitializationError:
      return "CUDA could not start; check nvidia-smi, and do not fork after CUDA is first used";
    default:
      return cudaGetErrorString(error);
  }
}

}  // namespace

absl::Status CudaStatus(cudaError_t error, std::string_view action) {
  if (error == cudaSuccess) return absl::OkStatus();
  return DeviceError("cannot %s: %s (%s)", std::string(action), Explain(error), cudaGetErrorName(error));
}

}  // namespace shardpack
