// Packs an input into a dataset, or into one dataset for each of its splits.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/base/status.h"
#include "common/format/manifest.h"
#include "packer/input/input.h"

namespace shardpack {

struct PackProgress {
  uint64_t done = 0, total = 0;  // Samples.
  uint64_t bytes = 0;            // Read.
};

// One of `count` equal ranges of the shuffled order, which can be packed on a machine of its own.
struct Part {
  uint32_t index = 0, count = 1;
};

// What an append does with a source path that the dataset has already.
enum class Existing { kCompare, kSkip, kAdd };

struct PackOptions {
  InputOptions input;
  std::string output;
  std::string scratch;  // Empty for a folder under the output.
  uint64_t shard_bytes = 1'000'000'000;
  uint64_t seed = 0;
  std::optional<Compression> compression;  // By default that of the dataset appended to, or else zstd.

  bool strict = false;  // A damaged image fails the pack.
  bool overwrite = false, append = false;
  Existing existing = Existing::kCompare;
  std::optional<Part> part;              // Packs only this part, and leaves it for Merge to publish.
  std::optional<std::string> part_text;  // "I/N" or "auto", from which ResolvePart sets `part`.
  bool check_space = true;
  bool dry_run = false;       // Only describes the input.
  std::string encoding;       // Of tables and of the names in zips.
  Invocation::Options given;  // The options as the user gave them, for the commands that messages offer.
  int threads = 0;            // 0 for all cores.

  // Both are called on the thread that packs.
  Log log = LogToStderr;
  std::function<void(const PackProgress&)> progress;
  // A stop makes the pack fail soon and keep its finished shards. Publishing, once begun, is not stopped.
  std::stop_token stop;
  OptionSpelling spell;
};

struct SplitSummary {
  std::string folder;
  uint64_t samples = 0, classes = 0, shards = 0, packed_bytes = 0;
  uint64_t source_bytes = 0;  // 0 if it is not known.
  uint64_t old_samples = 0;   // Samples that were there before an append.
  uint64_t existing = 0;      // Samples that were not appended, because the dataset has them.
  uint64_t damaged = 0;       // Samples that were left out.
  std::string damaged_list;   // The file that lists the damaged samples, once it is published.
};

struct PackSummary {
  std::vector<SplitSummary> splits;
  std::vector<std::string> notes;
};

// What an input is told, apart from what only the output knows.
InputContext ContextFor(const PackOptions& options);

// After a failure or a kill, a call with the same options resumes the work.
absl::StatusOr<PackSummary> Pack(const PackOptions& options);

// A pack in two stages, for a caller that makes the input itself.
class Packing {
 public:
  // Locks the output, and fails if it cannot take a dataset.
  static absl::StatusOr<std::unique_ptr<Packing>> Begin(PackOptions options);
  // Unless Finish succeeded, this removes all work but the finished shards, which the next run can use.
  virtual ~Packing() = default;

  virtual const InputContext& context() const = 0;
  virtual uint64_t old_samples() const = 0;  // Of the dataset that is appended to.

  // Words a failure of Finish, or of work in the scratch folder, for the user.
  virtual absl::Status Explain(const absl::Status& status) const = 0;

  // Packs and publishes the input. Call it once.
  virtual absl::StatusOr<PackSummary> Finish(Input input) = 0;
};

}  // namespace shardpack
