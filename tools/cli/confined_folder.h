#pragma once

#include <string>
#include <string_view>

#include "common/base/descriptor.h"

namespace shardpack::cli {

// Writes files whose paths come from a dataset, and never outside one folder, whatever the paths
// say and whatever links the folder holds.
class ConfinedFolder {
 public:
  static absl::StatusOr<ConfinedFolder> Open(const std::string& path);

  // Writes the file completely or not at all, and leaves one with the same bytes alone. Gives Mismatch,
  // without naming the file, if the path leads outside, or if other bytes are there and `overwrite` is unset.
  absl::Status Write(std::string_view relative_path, std::string_view bytes, bool overwrite) const;

 private:
  ConfinedFolder(std::string path, Descriptor root) : path_(std::move(path)), root_(std::move(root)) {}

  std::string path_;
  Descriptor root_;
};

}  // namespace shardpack::cli
