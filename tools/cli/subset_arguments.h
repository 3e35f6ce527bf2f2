#pragma once

#include <optional>
#include <string>

#include "common/dataset/subset.h"
#include "tools/cli/command.h"

namespace shardpack::cli {

// The options that select some of a dataset's samples.
class SubsetArguments {
 public:
  void Declare(Command& command);
  bool is_set() const { return ids_file_ || paths_file_ || !classes_.empty() || !where_.empty(); }
  // Reads the files that the options name.
  absl::StatusOr<SubsetSpec> Read() const;

 private:
  std::optional<std::string> ids_file_, paths_file_;
  std::string encoding_;
  std::vector<std::string> classes_, where_;
};

}  // namespace shardpack::cli
