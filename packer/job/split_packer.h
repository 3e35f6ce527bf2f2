#pragma once

#include <string>
#include <vector>

#include "packer/job/checkpoints.h"
#include "packer/job/pack.h"
#include "packer/job/staged_pack.h"

namespace shardpack {

// Packs the selected samples of one split into a folder of the stage, resuming any work that it finds there.
class SplitPacker {
 public:
  struct Task {
    const InputSplit* split = nullptr;
    Selection selection;
    std::string staging, shown;  // The folder in the stage, and the dataset's for messages.
    uint64_t settings_hash = 0;  // Covers all that shapes the shards, except the selection.
    Compression compression = Compression::kZstd;
    int threads = 1;
    StagedSplit result;  // Run adds the shards and the skipped samples to a copy.
  };

  SplitPacker(const PackOptions& options, Task task) : options_(options), task_(std::move(task)) {}

  // Takes over the finished shards of an earlier run.
  absl::Status Resume();

  const Task& task() const { return task_; }
  uint64_t samples_left() const { return task_.selection.Within(tally_.position).size(); }
  // Estimates the packed size of those samples from a few of the split, starting at position `first`.
  uint64_t EstimateBytesLeft(size_t first) const;

  absl::StatusOr<StagedSplit> Run(PackProgress& progress);
  // After Run: SumStamps of the selection, as the samples were read.
  uint64_t stamps() const { return tally_.stamps; }
  // After Run: adds lines for the closing summary, such as how many images carry an EXIF rotation.
  void AddNotes(std::vector<std::string>& notes) const;

 private:
  absl::Status Take(uint64_t position, SampleStream::Item item, ChunkStream& chunks, WorkerPool& workers);
  absl::Status Skip(uint64_t position, const absl::Status& fault);
  absl::Status Checkpoint(Manifest shard, const Tally& next, const Tally& seen);

  const PackOptions& options_;
  Task task_;
  std::vector<Receipt> receipts_;
  Tally tally_;
  uint64_t rotated_ = 0, kept_large_ = 0, could_be_faster_ = 0, bad_json_ = 0, unfit_ = 0,
           misplaced_boxes_ = 0, imageless_ = 0, pictured_ = 0;
  std::deque<std::pair<uint64_t, std::string>> skipped_;  // Since the last receipt, with their positions.
};

}  // namespace shardpack
