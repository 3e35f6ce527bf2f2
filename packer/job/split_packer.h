#pragma once

#include <string>
#include <vector>

#include "packer/job/checkpoints.h"
#include "packer/job/pack.h"
#include "packer/job/staged_pack.h"

namespace shardpack {

// Packs the selected samples of one split into a folder of the stage, going on from the work found there.
class SplitPacker {
 public:
  struct Task {
    const InputSplit* split = nullptr;
    Selection selection;
    std::string staging, shown;  // The folder in the stage, and the dataset's for messages.
    uint64_t settings_hash = 0;  // Names all that shapes the shards, apart from the selection.
    Compression compression = Compression::kZstd;
    int threads = 1;
    StagedSplit result;  // Without what packing adds to it.
  };

  SplitPacker(const PackOptions& options, Task task) : options_(options), task_(std::move(task)) {}

  // Takes over the finished shards of an earlier run.
  absl::Status Resume();

  const Task& task() const { return task_; }
  uint64_t samples_left() const { return task_.selection.Within(tally_.position).size(); }

  absl::StatusOr<StagedSplit> Run(PackProgress& progress);
  // After Run: SumStamps of the selection, as the samples were read.
  uint64_t stamps() const { return tally_.stamps; }

 private:
  absl::Status Take(uint64_t position, SampleStream::Item item, ChunkStream& chunks, WorkerPool& workers);
  absl::Status Skip(uint64_t position, const SampleStream::Item& item);
  absl::Status Checkpoint(Manifest shard, const Tally& next, const Tally& seen);

  const PackOptions& options_;
  Task task_;
  std::vector<Receipt> receipts_;
  Tally tally_;
  std::deque<std::pair<uint64_t, std::string>> skipped_;  // Since the last receipt, with their positions.
};

}  // namespace shardpack
