// Recognises what people open in the place of a dataset.
#pragma once

#include <optional>
#include <string>

namespace shardpack {

// Why `location`, which has no manifest, is no dataset, and what to open or run instead. It looks only at
// local files, because a server is never asked for anything outside the given location.
std::optional<std::string> ExplainNearMiss(const std::string& location);

}  // namespace shardpack
