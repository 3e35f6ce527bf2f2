// Batches as libtorch tensors, with no copy. Header-only: it uses the libtorch that you compile with.
#pragma once

#include <ATen/ops/from_blob.h>

// Detects a CUDA build of libtorch. CPU-only builds ship c10/cuda too, but without this generated header.
#ifndef SHARDREAD_TORCH_CUDA
#if __has_include(<c10/cuda/impl/cuda_cmake_macros.h>) && __has_include(<cuda_runtime_api.h>)
#define SHARDREAD_TORCH_CUDA 1
#else
#define SHARDREAD_TORCH_CUDA 0
#endif
#endif

#if SHARDREAD_TORCH_CUDA
#include <c10/cuda/CUDAStream.h>
#endif

#include "shardread/batch.h"
#include "shardread/error.h"

namespace shardread {

// Each tensor, and each view of one, keeps the batch's memory alive, and writes to it change the batch.
struct Tensors {
  // On the batch's device. Those that the recipe does not make are undefined.
  at::Tensor images;       // Of Batch::shape() and dtype().
  at::Tensor masks;        // uint8.
  at::Tensor labels;       // int64.
  at::Tensor soft_labels;  // float32.

  at::Tensor ids;  // int64, on the host.
};

namespace detail {

inline at::ScalarType TorchType(ElementType type) {
  switch (type) {
    case ElementType::kUint8:
      return at::kByte;
    case ElementType::kFloat32:
      return at::kFloat;
    case ElementType::kFloat16:
      return at::kHalf;
    case ElementType::kBFloat16:
      return at::kBFloat16;
    case ElementType::kInt64:
      return at::kLong;
    case ElementType::kFloat64:
      return at::kDouble;
    case ElementType::kInt8:
      return at::kChar;
    case ElementType::kInt16:
      return at::kShort;
    case ElementType::kInt32:
      return at::kInt;
    case ElementType::kBool:
      return at::kBool;
    default:  // Older versions of libtorch have no names for them.
      throw Error(ErrorCode::kUnsupported, "ToTorch takes no wide unsigned integers; use Batch::tensor");
  }
}

// Also makes a GPU batch ready for torch's current stream.
inline at::Device UseInTorch(const Batch& batch) {
  if (batch.cuda_device() < 0) return at::kCPU;
#if SHARDREAD_TORCH_CUDA
  const at::Device device(at::kCUDA, static_cast<at::DeviceIndex>(batch.cuda_device()));
  batch.UseOn(c10::cuda::getCurrentCUDAStream(device.index()).stream());
  return device;
#else
  throw Error(
      ErrorCode::kUnsupported,
      "this batch is on a GPU, but <shardread/torch.h> was compiled without CUDA; use a CUDA build of "
      "libtorch and the toolkit's headers, or Device::kCpu");
#endif
}

inline at::Tensor TensorOver(const Batch& batch, const void* data, at::IntArrayRef shape, at::ScalarType type,
                             at::Device device) {
  return at::for_blob(const_cast<void*>(data), shape)
      .context(new Batch(batch), [](void* owner) { delete static_cast<Batch*>(owner); })
      .options(at::TensorOptions(type).device(device))
      .target_device(device)
      .make_tensor();
}

}  // namespace detail

// A GPU batch becomes ready for work on torch's current stream of its GPU. Never blocks. For another
// stream, call this again or Batch::UseOn: Tensor::record_stream does not protect memory that is not torch's.
inline Tensors ToTorch(const Batch& batch, int view = 0) {
  const at::Device device = detail::UseInTorch(batch);
  const int64_t* labels = device.is_cpu() ? batch.labels().data() : batch.device_labels();
  const int64_t rows = batch.size();
  Tensors tensors;
  if (batch.views() > 0) {
    tensors.images = detail::TensorOver(batch, batch.images(view), batch.shape(view),
                                        detail::TorchType(static_cast<ElementType>(batch.dtype())), device);
    if (batch.masks(view) != nullptr)
      tensors.masks = detail::TensorOver(batch, batch.masks(view), batch.mask_shape(view), at::kByte, device);
  }
  if (batch.soft_labels() != nullptr) {
    tensors.soft_labels = detail::TensorOver(batch, batch.soft_labels(), {rows, batch.soft_label_classes()},
                                             at::kFloat, device);
  }
  tensors.labels = detail::TensorOver(batch, labels, {rows}, at::kLong, device);
  tensors.ids = detail::TensorOver(batch, batch.ids().data(), {rows}, at::kLong, at::kCPU);
  return tensors;
}

// The same for one of Options::outputs.
inline at::Tensor ToTorch(const Batch& batch, const std::string& output) {
  const OutputTensor tensor = batch.tensor(output);
  return detail::TensorOver(batch, tensor.data, tensor.shape, detail::TorchType(tensor.type),
                            detail::UseInTorch(batch));
}

}  // namespace shardread
