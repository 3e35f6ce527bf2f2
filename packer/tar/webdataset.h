// WebDataset's conventions for the names of members and of shards.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace shardpack {

struct MemberName {
  std::string_view key;  // Part of the name that was split.
  std::string field;     // In lower case.
};

// Splits a regular member's name at the first dot of its last component. Gives nothing for the names
// that webdataset passes over: those without a key or a dot, and those under __NAME__.
std::optional<MemberName> SplitMemberName(std::string_view name);

// Whether webdataset would fetch the shard, or run a command for it.
bool IsUrlOrPipe(std::string_view shard);

// Expands "a-{000..127}.tar" and "{train,val}.tar", and splits at "::". Other braces stay as they are.
// It calls `take` with each name in turn, and stops at a failure.
absl::Status ExpandBraces(std::string_view pattern,
                          const std::function<absl::Status(const std::string&)>& take);

}  // namespace shardpack
