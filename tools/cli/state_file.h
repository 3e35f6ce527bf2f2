// The files of `read --resume` and `read --save-state`.
#pragma once

#include <string>

#include "common/format/state.h"

namespace shardpack::cli {

struct StateFile {
  std::string text;  // For Reader::LoadState.
  SavedState saved;
  int64_t epoch = 0;           // To go on with.
  bool starts_afresh = false;  // That epoch was chosen again after `saved`, whose position is thus outdated.
};

// Takes a reader's state, or the JSON of what Python's Loader.state_dict() returns.
absl::StatusOr<StateFile> ReadStateFile(const std::string& path);

// By a rename, so that a kill leaves the old state or the new, and ranks may all name one file.
absl::Status WriteStateFile(const std::string& path, const std::string& state, int rank);

}  // namespace shardpack::cli
