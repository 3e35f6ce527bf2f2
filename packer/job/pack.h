// Packs sources into datasets.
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
#include "packer/input/input_options.h"
#include "packer/job/summary.h"

namespace shardpack {

struct PackProgress {
  uint64_t done = 0, total = 0;  // Samples.
  uint64_t bytes = 0;            // Read.
};

// One of `count` equal ranges of the shuffled order.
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
  std::optional<Part> part;  // It is left for Merge to publish.
  bool check_space = true;
  int threads = 0;  // 0 for all cores.

  // Both are called on the thread that packs.
  Log log = LogToStderr;
  std::function<void(const PackProgress&)> progress;
  // Makes the pack fail soon, with its finished shards kept, unless it is being published by then.
  std::stop_token stop;
};

// After a failure or a kill, the same options resume the work.
absl::StatusOr<PackSummary> Pack(const PackOptions& options);

struct Input;
struct InputContext;

// A pack in two steps, for a caller that makes the source itself.
class Packing {
 public:
  // Locks the output, and fails if it cannot take a dataset.
  static absl::StatusOr<std::unique_ptr<Packing>> Begin(PackOptions options);
  // Without a Finish that succeeded, leaves only what another run can use.
  ~Packing();

  const InputContext& context() const;
  uint64_t old_samples() const;  // Of the dataset that is appended to.

  // Call it once.
  absl::StatusOr<PackSummary> Finish(Input input);

 private:
  struct State;
  explicit Packing(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace shardpack
