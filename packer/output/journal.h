// The removals and renames that put finished work in place. They are written down first, so that whoever
// comes next can complete them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

inline constexpr std::string_view kWorkName = ".shardpack-work";

struct Journal {
  enum class Action : uint8_t { kRemove, kRemoveFolderIfEmpty, kMakeFolder, kSyncFolder, kMove };
  // Paths count from the output folder.
  struct Entry {
    Action action = Action::kSyncFolder;
    std::string path, from;
  };

  uint64_t job = 0;  // Tells a later run whether this was its own work.
  // Each list may be run again from its start, but `clear` never once `install` has begun.
  std::vector<Entry> clear, install;
};

// From here on the change will happen, now or in a later run.
absl::Status CommitJournal(const std::string& root, const Journal& journal);

bool HasJournal(const std::string& root);
absl::StatusOr<Journal> ReadJournal(const std::string& root);

// Carries out the committed journal, then empties the work folder but for `keep`. Gives the journal's job.
absl::StatusOr<uint64_t> CompleteJournal(const std::string& root, std::string_view keep);

}  // namespace shardpack
