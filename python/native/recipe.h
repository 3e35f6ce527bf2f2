#pragma once

#include <nanobind/nanobind.h>

#include "shardread/recipe.h"

namespace shardpack::python {

// From a shardpack.Recipe, from None, or from a _native.ReadyRecipe.
shardread::Recipe ToRecipe(nanobind::handle recipe);

void BindRecipes(nanobind::module_& module);

}  // namespace shardpack::python
