#include "python/native/errors.h"

#include "python/native/text.h"

namespace shardpack::python {
namespace {

namespace nb = nanobind;
using shardread::ErrorCode;

const char* ClassName(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
      return "InvalidArgumentError";
    case ErrorCode::kNotFound:
      return "NotFoundError";
    case ErrorCode::kDamaged:
      return "DamagedError";
    case ErrorCode::kIo:
      return "StorageError";
    case ErrorCode::kUnsupported:
      return "UnsupportedError";
    case ErrorCode::kMismatch:
      return "MismatchError";
    case ErrorCode::kTimeout:
      return "TimeoutError";
    case ErrorCode::kDevice:
      return "DeviceError";
    case ErrorCode::kInternal:
      break;
  }
  return "InternalError";
}

void Translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const shardread::Error& error) {
    const nb::object type = nb::module_::import_("shardpack").attr(ClassName(error.code()));
    PyErr_SetObject(type.ptr(), ToMessage(error.what()).ptr());
  }
}

}  // namespace

void RegisterErrors() { nb::register_exception_translator(Translate); }

}  // namespace shardpack::python
