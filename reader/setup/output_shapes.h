// Learns from the datasets what shape an output's rows have. Every rank learns the same.
#pragma once

#include <span>

#include "reader/fill/checked_output.h"
#include "reader/plan/population.h"
#include "reader/setup/sampling.h"

namespace shardpack {

struct SampledSources {
  std::span<const SourceSpec> sources;
  const Population& population;
};

// These two take what is most usual among the first samples that are selected, so that an error names an odd
// sample even if that comes first.
absl::Status LearnArrayShape(const SampledSources& sampled, CheckedOutput& output);
absl::Status LearnListLength(const SampledSources& sampled, CheckedOutput& output);

// This one reads all samples' values, so that two subsets of a dataset agree on their positions.
absl::Status LearnValues(std::span<const SourceSpec> sources, ColumnType type, const Log& log,
                         CheckedOutput& output);

}  // namespace shardpack
