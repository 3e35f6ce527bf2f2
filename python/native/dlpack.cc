#include "python/native/dlpack.h"

#include <algorithm>
#include <tuple>

namespace shardpack::python {

namespace nb = nanobind;

namespace {

constexpr intptr_t kUnorderedStream = -1, kLegacyDefaultStream = 1;

// DLPack's DLManagedTensor.
struct UnversionedTensor {
  static constexpr char kUnusedCapsule[] = "dltensor";  // Whoever takes the tensor renames its capsule.

  nb::dlpack::dltensor tensor;
  void* context = nullptr;
  void (*deleter)(UnversionedTensor*) = nullptr;
};

// DLPack's DLManagedTensorVersioned.
struct VersionedTensor {
  static constexpr char kUnusedCapsule[] = "dltensor_versioned";

  uint32_t major_version = 1, minor_version = 0;
  void* context = nullptr;
  void (*deleter)(VersionedTensor*) = nullptr;
  uint64_t flags = 0;  // Writable, and not a copy.
  nb::dlpack::dltensor tensor;
};

// A managed tensor, and what it points to.
template <typename Managed>
struct Export {
  Managed managed;
  Tensor tensor;
  std::vector<int64_t> strides;
};

template <typename Managed>
nb::object ToCapsule(const Tensor& tensor) {
  auto owned = std::make_unique<Export<Managed>>(
      Export<Managed>{{}, tensor, std::vector<int64_t>(tensor.shape.size(), 1)});
  for (size_t axis = tensor.shape.size() - 1; axis > 0; --axis) {
    owned->strides[axis - 1] = owned->strides[axis] * tensor.shape[axis];
  }
  const auto [kind, index] = DlpackDeviceOf(tensor);
  owned->managed.tensor = {.data = tensor.data,
                           .device = {kind, index},
                           .ndim = static_cast<int32_t>(tensor.shape.size()),
                           .dtype = ToDlpack(tensor.type),
                           .shape = owned->tensor.shape.data(),
                           .strides = owned->strides.data()};
  owned->managed.context = owned.get();
  owned->managed.deleter = [](Managed* managed) { delete static_cast<Export<Managed>*>(managed->context); };
  PyObject* const capsule = PyCapsule_New(&owned->managed, Managed::kUnusedCapsule, [](PyObject* dying) {
    if (PyCapsule_IsValid(dying, Managed::kUnusedCapsule) == 0) return;
    auto* const managed = static_cast<Managed*>(PyCapsule_GetPointer(dying, Managed::kUnusedCapsule));
    managed->deleter(managed);
  });
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = owned.release();
  return nb::steal(capsule);
}

}  // namespace

DlpackDevice DlpackDeviceOf(const Tensor& tensor) {
  const int gpu = tensor.batch->cuda_device();
  return {gpu < 0 ? nb::device::cpu::value : nb::device::cuda::value, std::max(gpu, 0)};
}

nb::object ExportDlpack(const Tensor& tensor, std::optional<intptr_t> stream,
                        std::optional<DlpackVersion> max_version, std::optional<DlpackDevice> device,
                        std::optional<bool> copy) {
  if (copy.value_or(false) || (device && *device != DlpackDeviceOf(tensor))) {
    throw nb::buffer_error("a batch's tensor is only shared where it lies; take it, and then copy it");
  }
  // Older versions of torch give 0 for the default stream, which is also the reader's name for it.
  if (const intptr_t handle = stream.value_or(0); handle != kUnorderedStream) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): DLPack gives its streams as integers.
    tensor.batch->UseOn(handle == kLegacyDefaultStream ? nullptr : reinterpret_cast<void*>(handle));
  }
  return max_version && max_version->first >= 1 ? ToCapsule<VersionedTensor>(tensor)
                                                : ToCapsule<UnversionedTensor>(tensor);
}

}  // namespace shardpack::python
