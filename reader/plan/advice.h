#pragma once

#include <optional>
#include <string>

#include "reader/plan/position.h"

namespace shardpack {

// A line for the log, if this plan uses order 1 and would mix much better with order 2.
std::optional<std::string> AdviseOnOrder(const PlanSpec& plan);

// A line for the log, if dropping leaves out much of a bucketed epoch, or some samples in every epoch.
std::optional<std::string> AdviseOnBuckets(const PlanSpec& plan, const Position& position);

}  // namespace shardpack
