#include "python/native/packing.h"

namespace shardpack::python {

void BindPacking(nanobind::module_& module) { module.attr("__version__") = SHARDPACK_VERSION; }

}  // namespace shardpack::python
