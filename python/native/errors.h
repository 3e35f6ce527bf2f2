// Turns failures into Python exceptions. A shardread::Error that leaves a bound function becomes the
// shardpack exception for its code.
#pragma once

#include "common/base/status.h"
#include "shardread/error.h"

namespace shardpack::python {

void RegisterErrors();

// These two throw shardread::Error, and need no GIL.
void ThrowIfError(const absl::Status& status);

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  ThrowIfError(result.status());
  return *std::move(result);
}

}  // namespace shardpack::python
