// Passes statistics to Python as dictionaries, keyed by the names of the C++ members.
#pragma once

#include <nanobind/nanobind.h>

#include "shardread/stats.h"

namespace shardpack::python {

nanobind::dict ToDict(const shardread::Stats& stats);

void BindStats(nanobind::module_& module);

}  // namespace shardpack::python
