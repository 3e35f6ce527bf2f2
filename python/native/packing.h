#pragma once

#include <nanobind/nanobind.h>

namespace shardpack::python {

// Adds what shardpack/_pack is built on.
void BindPacking(nanobind::module_& module);

}  // namespace shardpack::python
