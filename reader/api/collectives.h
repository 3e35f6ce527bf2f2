// The exchanges between ranks. All are built on shardread::Group::all_gather.
#pragma once

#include "reader/setup/setup.h"
#include "shardread/options.h"
#include "shardread/stats.h"

namespace shardpack {

// Checks that all ranks have the same settings and position. Every rank gets the same result, and an error
// names the ranks that differ from the majority.
absl::Status CheckAgreement(const shardread::Group& group, const ReaderSetup& setup,
                            const Position& position);

// Finds the rank that the others wait for. `ranks` must not be empty.
shardread::GroupStats FindStraggler(std::vector<shardread::Stats> ranks);

absl::StatusOr<shardread::GroupStats> GatherStats(const shardread::Group& group, const shardread::Stats& own);

}  // namespace shardpack
