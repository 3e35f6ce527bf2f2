// Reads a JSON object of long lists, such as COCO's annotations, without holding it in memory.
#pragma once

#include <functional>
#include <streambuf>
#include <string>

#include "common/base/status.h"
#include "common/format/column_type.h"

namespace shardpack {

// Visits each object in each of the lists, with that list's key. A member that is an object, or a list that
// holds more than single values, is given as the list {true}, and null in a list as "null". Errors do not
// name the file.
absl::Status ForEachListedObject(
    std::streambuf& text, const std::function<absl::Status(const std::string&, const NamedCells&)>& visit);

}  // namespace shardpack
