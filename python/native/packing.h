#pragma once

#include <nanobind/nanobind.h>

namespace shardpack::python {

// Adds what shardpack/_packing.py and shardpack/_writer.py are built on.
void BindPacking(nanobind::module_& module);

}  // namespace shardpack::python
