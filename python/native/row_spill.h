#pragma once

#include <nanobind/nanobind.h>

namespace shardpack::python {

// Lets shardpack._rows write to the packer's spill, so that images need not pass through a pipe.
void BindRowSpill(nanobind::module_& module);

}  // namespace shardpack::python
