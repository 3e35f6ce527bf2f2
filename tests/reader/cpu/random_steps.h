#pragma once

#include <vector>

#include "reader/plan/random.h"
#include "shardread/steps.h"

namespace shardpack::testing {

// A valid list of small steps of every kind, often with parameters at their limits.
std::vector<shardread::Step> RandomSteps(Random& random);

}  // namespace shardpack::testing
