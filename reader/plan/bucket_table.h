#pragma once

#include <cstdint>
#include <vector>

#include "common/image/image.h"
#include "reader/plan/population.h"

namespace shardpack {

// The aspect bucket of each selected sample.
struct BucketTable {
  uint32_t Of(const Draw& draw) const { return numbers[draw.source][draw.shard][draw.sample]; }

  std::vector<ImageSize> shapes;                            // Sorted by height, and then by width.
  std::vector<std::vector<std::vector<uint16_t>>> numbers;  // By source, shard and sample.
  // By bucket: its samples, and the sum of the shares of their areas that are cropped away.
  std::vector<uint64_t> members;
  std::vector<double> cropped;
};

}  // namespace shardpack
