// Puts finished datasets in place. Whenever it stops, each manifest in the output names whole files, old and
// new are never mixed, and a list of splits is there only if all of them belong together.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "packer/output/old_output.h"

namespace shardpack {

struct NewDataset {
  struct File {
    std::string name;
    std::string staged;  // Counted from the workspace's root. The file and its folder are synced.
  };

  std::string split;
  Manifest manifest;
  std::vector<File> files;
  std::optional<std::string> skipped;  // What kSkippedName is to hold, unless it stays as it is.
};

// What goes of the old output before the new comes.
enum class Withdraw {
  kNothing,  // The new manifests take over from the old.
  kIndexes,  // All but the shards.
  kEverything,
};

// `old` must cover the new datasets' splits. The workspace's stages are gone afterwards.
absl::Status Publish(Workspace& workspace, const OldOutput& old, const std::vector<NewDataset>& datasets,
                     Withdraw withdraw, uint64_t job);

}  // namespace shardpack
