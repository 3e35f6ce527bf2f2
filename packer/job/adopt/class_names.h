// The class list of adopted tars.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "packer/input/option_spelling.h"

namespace shardpack {

struct FoundLabels {
  int32_t highest = -1;
  std::string highest_in;                // The tar that has it.
  std::map<int32_t, std::string> names;  // From shardpack's metadata, where samples have it.

  // Whether `classes` has every label, and under the name found.
  bool AgreeWith(const std::vector<std::string>& classes) const;
};

// Fails unless `given`, read from `path`, has a name for every label. It may rename classes, but not reorder
// them.
absl::Status CheckClassNames(const std::vector<std::string>& given, const std::string& path,
                             const FoundLabels& found);

// Lists the classes up to the highest label. One whose name was not found is named by its number.
absl::StatusOr<std::vector<std::string>> DeriveClassNames(const FoundLabels& found, OptionSpelling spell);

}  // namespace shardpack
