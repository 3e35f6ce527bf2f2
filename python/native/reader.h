#pragma once

#include <nanobind/nanobind.h>

namespace shardpack::python {

void BindReader(nanobind::module_& module);

}  // namespace shardpack::python
