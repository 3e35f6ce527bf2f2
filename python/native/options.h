#pragma once

#include <nanobind/nanobind.h>

#include "shardread/options.h"

namespace shardpack::python {

// From a shardpack._load.options.Options: all but the recipe, the group and the log.
shardread::Options ToOptions(nanobind::handle options);

// From a list of shardpack.Source.
std::vector<shardread::Source> ToSources(nanobind::handle sources);

}  // namespace shardpack::python
