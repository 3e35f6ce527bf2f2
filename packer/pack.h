// Packs image folders into datasets.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/base/status.h"
#include "common/format/manifest.h"
#include "packer/source/source_options.h"

namespace shardpack {

struct PackProgress {
  uint64_t done = 0, total = 0;  // Source files.
  uint64_t bytes = 0;            // Read.
};

struct PackOptions {
  SourceOptions source;
  std::string output;
  std::string scratch;  // Empty for a folder under the output.
  uint64_t shard_bytes = 1'000'000'000;
  uint64_t seed = 0;
  Compression compression = Compression::kZstd;

  bool strict = false;  // A damaged image fails the pack.
  bool overwrite = false;
  int threads = 0;  // 0 for all cores.

  // Both are called on the thread that packs.
  Log log = LogToStderr;
  std::function<void(const PackProgress&)> progress;
};

struct SplitSummary {
  std::string folder;
  uint64_t samples = 0, classes = 0, shards = 0, source_bytes = 0, packed_bytes = 0;
  uint64_t damaged = 0;  // Left out, and listed in the folder's kSkippedName.
};

struct PackSummary {
  std::vector<SplitSummary> splits;
  std::vector<std::string> notes;
};

inline constexpr std::string_view kSkippedName = "skipped.jsonl";

absl::StatusOr<PackSummary> Pack(const PackOptions& options);

}  // namespace shardpack
