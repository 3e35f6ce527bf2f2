// Turns failures into Python exceptions. A shardread::Error that leaves a bound function becomes the
// shardpack exception for its code.
#pragma once

#include "reader/api/access.h"  // For ThrowIfError and ValueOrThrow, which need no GIL.

namespace shardpack::python {

void RegisterErrors();

}  // namespace shardpack::python
