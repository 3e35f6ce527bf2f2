// What a sample gives an output that is a list.
#pragma once

#include <optional>
#include <string>

#include "reader/fill/checked_output.h"

namespace shardpack {

// Nothing if the sample lacks it. An error says what is wrong with what the sample has.
absl::StatusOr<std::optional<std::string>> ListItemOf(const CheckedOutput& output, const LoadedSample& sample,
                                                      uint64_t seed);

}  // namespace shardpack
