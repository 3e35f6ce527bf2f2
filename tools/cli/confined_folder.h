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

  // A file is whole or absent. One with the same bytes is left alone. Mismatch, with the cause
  // alone, if the path leads outside, or other bytes are there and `overwrite` is not set.
  absl::Status Write(std::string_view relative_path, std::string_view bytes, bool overwrite) const;

 private:
  ConfinedFolder(std::string path, Descriptor root) : path_(std::move(path)), root_(std::move(root)) {}

  std::string path_;
  Descriptor root_;
};

}  // namespace shardpack::cli
