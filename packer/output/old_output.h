// What an output folder holds already, and which of that we wrote.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/format/manifest.h"
#include "packer/output/workspace.h"

namespace shardpack {

inline constexpr std::string_view kSkippedName = "skipped.jsonl";

struct OldDataset {
  absl::StatusOr<Manifest> manifest;  // NotFound if there is none.
  std::set<std::string> own_files;    // Adopted tars are not among them.

  // Also if only its remains are there.
  bool exists() const;
};

struct OldOutput {
  bool owns_splits_file = false;
  std::vector<std::string> splits;
  std::map<std::string, OldDataset> datasets;  // By split. That of the root itself has no name.
};

// Looks at the root, its splits and the folders of `new_splits`.
absl::StatusOr<OldOutput> ExamineOutput(const Workspace& workspace,
                                        const std::vector<std::string>& new_splits = {});

// Fails if that would replace a dataset, or the remains of one.
absl::Status CheckNothingToOverwrite(const Workspace& workspace, const OldOutput& old,
                                     const std::vector<std::string>& new_splits = {});

// Fails if the split's folder cannot be renamed into, or if a file that we did not write has one of `names`.
absl::Status CheckPlaceFor(const Workspace& workspace, const OldOutput& old, const std::string& split,
                           const std::vector<std::string>& names);

// The same before the number of shards is known, for all names that may come.
absl::Status CheckPlaceForShards(const Workspace& workspace, const OldOutput& old, const std::string& split,
                                 size_t first_number, Compression compression);

// The number in a name that starts as our shards' and indexes' do.
std::optional<size_t> NumberInName(std::string_view name);

// Whether a key, or a member's name, has the form that we give keys.
bool HasGeneratedKey(std::string_view name);

}  // namespace shardpack
