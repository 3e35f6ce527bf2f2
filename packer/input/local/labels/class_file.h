#pragma once

#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/base/status.h"
#include "packer/input/input.h"

namespace shardpack {

struct ListedClasses {
  std::vector<std::string> names;  // In the order of their labels.
  uint32_t first_number = 0;       // It is 1 if the list numbers its names from 1.
  // With their numbers, which may turn out to be parts of the names, as in "Apollo 1".
  std::vector<std::string> lines;
};

// The classes of a dataset, or of a file that lists them. This is for labels that stay the numbers that they
// are, so a list that starts at 1 gets an empty class in front.
absl::StatusOr<std::vector<std::string>> ReadClasses(const std::string& location, const TextReading& reading,
                                                     OptionSpelling spell);

// The classes that a pack starts with: the known ones, and then any more at `location`, unless that is empty.
absl::StatusOr<ListedClasses> StartingClasses(const std::string& location, const InputContext& context);

}  // namespace shardpack
