// What the headings of a table say about its columns.
#pragma once

#include <optional>

#include "packer/input/table/records.h"

namespace shardpack {

// Lower case, and only letters and digits, so that "Image ID" is "image_id".
std::string HeaderWord(std::string_view cell);

// The position of the heading `name`, or failing that, of one with the same HeaderWord.
std::optional<size_t> FindHeading(const Record& header, std::string_view name);

// The positions of the headings that are most like "path", and of those most like "label".
std::vector<size_t> FindPathHeadings(const Record& header);
std::vector<size_t> FindLabelHeadings(const Record& header, size_t except);
std::optional<size_t> FindPathHeading(const Record& header);

// Whether it is like either of those.
bool IsKnownHeading(std::string_view cell);

}  // namespace shardpack
