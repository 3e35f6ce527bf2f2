// Makes a dataset of existing tars without changing them. This also rebuilds a lost index or manifest.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "packer/job/pack.h"

namespace shardpack {

struct AdoptOptions {
  std::vector<std::string> tars;  // Paths, folders or brace patterns. Their order is that of the ids.
  std::string output;
  std::string classes;               // A file with a name on each line, or a dataset.
  std::vector<std::string> columns;  // Keys of the samples' JSON.
  std::string encoding;              // Of the file of classes.
  Check check = Check::kFull;
  bool strict = false;  // Fails if Flaws::has_damage.
  bool overwrite = false;
  int threads = 0;  // 0 for all cores.

  // Both are called on one thread at a time. Progress counts tars.
  Log log = LogToStderr;
  std::function<void(const PackProgress&)> progress;
  std::stop_token stop;  // As for Pack.
  OptionSpelling spell;
};

absl::StatusOr<PackSummary> Adopt(const AdoptOptions& options);

}  // namespace shardpack
