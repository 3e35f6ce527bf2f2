// Tells a column of classes from one that would make nonsense of them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/format/column_type.h"

namespace shardpack {

enum class Meaning { kClasses, kTags, kCaptions, kMeasurements, kSplits };

// "tags", as in "the column holds tags".
std::string_view MeaningName(Meaning meaning);

// `heading` is empty if the table has no header.
Meaning MeaningOf(std::string_view heading, const std::vector<std::string_view>& cells);

// A cell such as "rust scab", whose parts are all whole cells too. Empty if there is none.
std::string_view FindJoinedLabels(const std::vector<std::string_view>& cells);

// What stands between the tags of a cell in this column.
char TagSeparator(const std::vector<std::string_view>& cells);
// The tags as a list, which is empty for an empty cell.
Cell SplitTags(std::string_view cell, char separator);

}  // namespace shardpack
