// Works out what the cells of a CSV file mean, since it says nothing of their types.
#pragma once

#include <string>
#include <string_view>

#include "common/base/log.h"
#include "packer/input/table/table.h"

namespace shardpack {

// Such as #N/A, #REF! and #NAME?, but not a colour or a hashtag.
bool IsSpreadsheetError(std::string_view cell);
// What programs and people write for a missing number, such as NaN and n/a.
bool IsMissingNumber(std::string_view cell);

// A list in JSON, or as Python prints it.
std::optional<Cell> ReadList(std::string_view cell);

// A cell as UTF-8 in one spelling, with a whole number such as 3.0 or 3e+00 as its digits.
std::string AsLabel(std::string_view cell);

// Gives each column of texts the narrowest type that holds all its cells. A column that `known` lists as text
// stays text, and one that it lists otherwise must not be. Errors give the line, but not the file.
absl::Status InferTypes(Table& table, const std::vector<ColumnInfo>& known, const Log& log);

}  // namespace shardpack
