#pragma once

#include <nanobind/nanobind.h>

namespace shardpack::python {

void BindImages(nanobind::module_& module);

}  // namespace shardpack::python
