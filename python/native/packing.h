#pragma once

#include <nanobind/nanobind.h>

namespace shardpack::python {

// Adds what shardpack/packing.py and shardpack/writer.py are built on.
void BindPacking(nanobind::module_& module);

}  // namespace shardpack::python
