// How many steps each bucket gets (docs/reference/bucket-order.md). It follows from the buckets' counts
// alone.
#pragma once

#include <vector>

#include "common/format/state.h"
#include "reader/plan/random.h"
#include "reader/plan/shares.h"
#include "shardread/last.h"

namespace shardpack {

struct BucketQuota {
  struct Batch {
    uint32_t bucket = 0, size = 0;
  };
  using Step = std::vector<Batch>;  // One for each partition.

  static BucketQuota For(const std::vector<uint64_t>& counts, const Stretch& stretch, shardread::Last last,
                         Random random);

  uint64_t steps() const { return Sum(full_steps) + closing_steps.size(); }

  std::vector<uint64_t> full_steps;  // By bucket. In these, every partition has a full batch of it.
  std::vector<Step> closing_steps;   // Their batches may be short, or differ in their buckets.
};

}  // namespace shardpack
