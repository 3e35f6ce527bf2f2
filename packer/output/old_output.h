// What an output folder already holds, and which of those files shardpack wrote and so may replace.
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

  // True even if the manifest is lost and only other files of the dataset remain.
  bool exists() const;
};

struct OldOutput {
  bool owns_splits_file = false;
  std::vector<std::string> splits;
  std::map<std::string, OldDataset> datasets;  // By split. A dataset in the root itself is under "".
};

// Looks at the root, its splits and the folders of `new_splits`.
absl::StatusOr<OldOutput> ExamineOutput(const Workspace& workspace,
                                        const std::vector<std::string>& new_splits = {});

// Fails if writing the output or `new_splits` would replace a dataset, or the remains of one.
absl::Status CheckNothingToOverwrite(const Workspace& workspace, const OldOutput& old,
                                     const std::vector<std::string>& new_splits = {});

// Fails if files cannot be renamed into the split's folder, or if someone else's file has one of `names`.
absl::Status CheckPlaceFor(const Workspace& workspace, const OldOutput& old, const std::string& split,
                           const std::vector<std::string>& names);

// Like CheckPlaceFor, for every name that shards from `first_number` on could need.
absl::Status CheckPlaceForShards(const Workspace& workspace, const OldOutput& old, const std::string& split,
                                 size_t first_number, Compression compression);

// The number in a name such as shard-000012.idx.
std::optional<size_t> NumberInName(std::string_view name);

// Whether a key, or a member's name, has the form of the keys that shardpack makes.
bool HasGeneratedKey(std::string_view name);

}  // namespace shardpack
