// What ranks tell each other, written once over shardread::Group::all_gather.
#pragma once

#include "reader/setup/setup.h"
#include "shardread/options.h"
#include "shardread/stats.h"

namespace shardpack {

// Gives the same result on every rank. A failure names the ranks that differ from the most.
absl::Status CheckAgreement(const shardread::Group& group, const ReaderSetup& setup,
                            const Position& position);

// `ranks` holds at least one.
shardread::GroupStats FindStraggler(std::vector<shardread::Stats> ranks);

absl::StatusOr<shardread::GroupStats> GatherStats(const shardread::Group& group, const shardread::Stats& own);

}  // namespace shardpack
