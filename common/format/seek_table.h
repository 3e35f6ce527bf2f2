// Reads the seek table that SerializeSeekTable writes.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "common/format/frames.h"

namespace shardpack {

inline constexpr size_t kSeekTableFooterBytes = 9;

// The size of the table that would end in these kSeekTableFooterBytes.
uint64_t SeekTableBytesFromFooter(std::string_view footer);

// Nothing unless `table` is exactly such a table.
std::optional<std::vector<SeekTableEntry>> ParseSeekTable(std::string_view table);

}  // namespace shardpack
