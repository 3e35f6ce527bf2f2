#pragma once

#include <vector>

#include "reader/setup/sampling.h"

namespace shardpack {

struct Subset {
  SampleTable samples;
  std::vector<std::vector<int32_t>> labels;  // Of those samples, if asked for.
};

// The samples in the first `shard_count` shards that are in all of the source's lists.
// An entry that names nothing in the dataset is an error.
absl::StatusOr<Subset> SelectSubset(const SourceSpec& source, size_t shard_count, bool with_labels);

}  // namespace shardpack
