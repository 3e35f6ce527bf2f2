#pragma once

#include <cstdint>
#include <vector>

#include "shardread/recipe.h"

namespace shardpack {

// The frames, out of `count`, that the delivery with this seed shows.
std::vector<int> DrawFrames(const shardread::Clip& clip, uint64_t seed, int count);

}  // namespace shardpack
