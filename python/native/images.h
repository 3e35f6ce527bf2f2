#pragma once

#include <nanobind/nanobind.h>

namespace shardpack::python {

// Lets Python see an encoded image or mask exactly as a recipe does.
void BindImages(nanobind::module_& module);

}  // namespace shardpack::python
