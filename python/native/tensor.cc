#include "python/native/tensor.h"

#include "python/native/dlpack.h"
#include "python/native/errors.h"

namespace shardpack::python {

namespace nb = nanobind;
using namespace nb::literals;
using Code = nb::dlpack::dtype_code;

namespace {

std::string TypeName(const Tensor& tensor) { return std::string(FactsOf(tensor.type).name); }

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
  const auto [name, kind, bytes] = FactsOf(type);
  const Code code = kind == 'i'   ? Code::Int
                    : kind == 'u' ? Code::UInt
                    : kind == 'f' ? Code::Float
                    : kind == 'b' ? Code::Bool
                                  : Code::Bfloat;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * bytes), 1};
}

void BindTensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_prop_ro("shape", Shape)
      .def_prop_ro("dtype", [](const Tensor& tensor) { return nb::str(TypeName(tensor).c_str()); })
      .def_prop_ro("__array_interface__", ArrayInterface)
      .def("__dlpack_device__", DlpackDeviceOf)
      .def("__dlpack__", ExportDlpack, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none());
}

}  // namespace shardpack::python
