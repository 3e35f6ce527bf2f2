#include "python/native/tensor.h"

#include "python/native/errors.h"

namespace shardpack::python {

namespace nb = nanobind;
using Code = nb::dlpack::dtype_code;

namespace {

constexpr char kUnusedCapsule[] = "dltensor";  // Whoever takes the tensor renames its capsule.

// DLPack's DLManagedTensor, and what it points to. nanobind's own needs the GIL to be freed; this does not,
// so torch may drop it on any thread, and after the interpreter's end.
struct Export {
  struct Managed {
    nb::dlpack::dltensor tensor;
    void* context = nullptr;
    void (*deleter)(Managed*) = nullptr;
  } managed;
  Tensor tensor;
  std::vector<int64_t> strides;
};

nb::object ToCapsule(const Tensor& tensor) {
  auto owned = std::make_unique<Export>(Export{{}, tensor, std::vector<int64_t>(tensor.shape.size(), 1)});
  for (size_t axis = tensor.shape.size() - 1; axis > 0; --axis) {
    owned->strides[axis - 1] = owned->strides[axis] * tensor.shape[axis];
  }
  const int gpu = tensor.batch->cuda_device();
  owned->managed = {
      .tensor = {.data = tensor.data,
                 .device = {gpu < 0 ? nb::device::cpu::value : nb::device::cuda::value, std::max(gpu, 0)},
                 .ndim = static_cast<int32_t>(tensor.shape.size()),
                 .dtype = tensor.dtype,
                 .shape = owned->tensor.shape.data(),
                 .strides = owned->strides.data()},
      .context = owned.get(),
      .deleter = [](Export::Managed* managed) { delete static_cast<Export*>(managed->context); }};
  PyObject* const capsule = PyCapsule_New(&owned->managed, kUnusedCapsule, [](PyObject* dying) {
    if (PyCapsule_IsValid(dying, kUnusedCapsule) == 0) return;
    auto* const managed = static_cast<Export::Managed*>(PyCapsule_GetPointer(dying, kUnusedCapsule));
    managed->deleter(managed);
  });
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = owned.release();
  return nb::steal(capsule);
}

std::string TypeName(const Tensor& tensor) {
  const auto code = static_cast<Code>(tensor.dtype.code);
  const char* const kind = code == Code::Int     ? "int"
                           : code == Code::UInt  ? "uint"
                           : code == Code::Float ? "float"
                                                 : "bfloat";
  return kind + std::to_string(tensor.dtype.bits);
}

nb::tuple Shape(const Tensor& tensor) {
  nb::list sides;
  for (const int64_t side : tensor.shape) sides.append(side);
  return nb::tuple(sides);
}

// Unlike DLPack, this gives a writable array in every version of NumPy.
nb::dict ArrayInterface(const Tensor& tensor) {
  if (tensor.batch->cuda_device() >= 0) ThrowIfError(InvalidArgument("NumPy cannot use a GPU's memory"));
  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = Shape(tensor);
  interface["typestr"] = nb::module_::import_("numpy").attr("dtype")(TypeName(tensor).c_str()).attr("str");
  interface["data"] = nb::make_tuple(reinterpret_cast<uintptr_t>(tensor.data), false);
  return interface;
}

}  // namespace

nb::dlpack::dtype ToDlpack(ElementType type) {
  switch (type) {
    case ElementType::kInt64:
      return nb::dtype<int64_t>();
    case ElementType::kUint8:
      return nb::dtype<uint8_t>();
    case ElementType::kFloat16:
      return {static_cast<uint8_t>(Code::Float), 16, 1};
    case ElementType::kBFloat16:
      return {static_cast<uint8_t>(Code::Bfloat), 16, 1};
    case ElementType::kFloat32:
      break;
  }
  return nb::dtype<float>();
}

void BindTensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_prop_ro("shape", Shape)
      .def_prop_ro("dtype", [](const Tensor& tensor) { return nb::str(TypeName(tensor).c_str()); })
      .def_prop_ro("__array_interface__", ArrayInterface)
      .def("to_dlpack", ToCapsule);
}

}  // namespace shardpack::python
