// Reads the seek table that SerializeZstdSeekTable writes.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "common/format/chunks.h"

namespace shardpack {

inline constexpr size_t kZstdSeekTableFooterBytes = 9;

// The size of the table that would end in these kZstdSeekTableFooterBytes.
uint64_t ZstdSeekTableBytesFromFooter(std::string_view footer);

// Nothing unless `table` is exactly such a table.
std::optional<std::vector<ZstdSeekTableEntry>> ParseZstdSeekTable(std::string_view table);

}  // namespace shardpack
