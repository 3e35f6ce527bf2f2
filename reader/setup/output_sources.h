// Finds the fields and columns that an output reads.
#pragma once

#include <span>

#include "reader/setup/outputs.h"

namespace shardpack {

// Sets `output.sources`, and adds them to the plan's fields and columns. Returns a type that holds the values
// of all those columns that the output names.
absl::StatusOr<ColumnType> FindOutputSources(std::span<const SourceSpec> sources, CheckedOutput& output,
                                             OutputPlan& plan);

}  // namespace shardpack
