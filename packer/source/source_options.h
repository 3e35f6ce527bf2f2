#pragma once

#include <string>
#include <vector>

namespace shardpack {

enum class Check { kFull, kHeader };

// What to pack, and what to make of it.
struct SourceOptions {
  std::vector<std::string> roots;
  Check check = Check::kFull;
};

}  // namespace shardpack
