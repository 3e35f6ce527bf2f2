// The class list of adopted tars.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

struct FoundLabels {
  int32_t highest = -1;
  std::string highest_in;                // The tar that has it.
  std::map<int32_t, std::string> names;  // As our metadata gives them.

  // Whether `classes` has every label, and under the name found.
  bool AgreeWith(const std::vector<std::string>& classes) const;
};

// `given` may rename the classes, but not reorder them.
absl::Status CheckClassNames(const std::vector<std::string>& given, const std::string& path,
                             const FoundLabels& found);

// A label without a name gets its number.
absl::StatusOr<std::vector<std::string>> DeriveClassNames(const FoundLabels& found);

}  // namespace shardpack
