#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shardpack {

struct SplitSummary {
  std::string folder;
  uint64_t samples = 0, classes = 0, shards = 0, packed_bytes = 0;
  uint64_t source_bytes = 0;  // 0 if it is not known.
  uint64_t old_samples = 0;   // Samples that were there before an append.
  uint64_t existing = 0;      // Samples that were not appended, because the dataset has them.
  uint64_t damaged = 0;       // Samples that were left out.
  std::string damaged_list;   // The file that lists the damaged samples, once it is published.
};

struct PackSummary {
  std::vector<SplitSummary> splits;
  std::vector<std::string> notes;
};

}  // namespace shardpack
