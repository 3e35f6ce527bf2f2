// Makes a dataset of existing tars, which stay as they are. Our own shards get their indexes and manifest
// back.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "packer/job/pack.h"

namespace shardpack {

struct AdoptOptions {
  std::vector<std::string> tars;  // Paths or brace patterns. Their order is that of the ids.
  std::string output;
  std::string classes;         // A file with a name on each line, or a dataset.
  Check check = Check::kFull;  // The full one records seek points.
  bool overwrite = false;
  int threads = 0;  // 0 for all cores.

  // Both are called on one thread at a time. Progress counts tars.
  Log log = LogToStderr;
  std::function<void(const PackProgress&)> progress;
  std::stop_token stop;  // As for Pack.
};

absl::StatusOr<PackSummary> Adopt(const AdoptOptions& options);

}  // namespace shardpack
