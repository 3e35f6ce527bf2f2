#pragma once

#include <deque>
#include <functional>
#include <future>
#include <memory>

#include "common/base/worker_pool.h"
#include "packer/shard/shard_writer.h"
#include "packer/tar/tar_writer.h"

namespace shardpack {

// How far the packing of a split has come.
struct Tally {
  uint64_t position = 0;  // Of the next sample in the split.
  uint64_t stamps = 0;    // The sum of StampTerm over the samples so far.
  uint64_t source_bytes = 0;
};

// Gathers samples into chunks, compresses those on workers, and writes them to shards in order.
class ChunkStream {
 public:
  // Called with each closed shard. Packing can resume from `next`. The shard's end also depended on the
  // samples that did not fit into it, so a resume must find all samples before `seen` unchanged.
  using OnShard = std::function<absl::Status(Manifest shard, const Tally& next, const Tally& seen)>;

  ChunkStream(ShardWriter writer, int threads, OnShard on_shard)
      : writer_(std::move(writer)), on_shard_(std::move(on_shard)), encoders_(threads) {}

  // `before` and `after` are the tallies around this sample. `workers` must have `threads` threads. Call
  // Drain before stopping it, unless the pack is given up, and stop it before destroying this stream.
  absl::Status Add(TarSample sample, const Tally& before, const Tally& after, WorkerPool& workers);
  // Waits for the chunks that the workers are compressing, and writes them.
  absl::Status Drain() { return WriteFinished(0); }
  // Closes the last shard. If there were no samples, OnShard gets an empty manifest.
  absl::Status Finish(const Tally& end);

 private:
  struct Pending {
    std::future<absl::StatusOr<ChunkGroup>> group;
    uint64_t tar_bytes = 0;
    Tally first, seen;
  };

  // Without workers it packs the group at once.
  void CloseGroup(const Tally& seen, WorkerPool* workers);
  absl::Status WriteFinished(uint64_t bytes_to_keep);

  ShardWriter writer_;
  const OnShard on_shard_;
  std::vector<std::unique_ptr<ChunkEncoder>> encoders_;  // One for each worker.
  std::string tar_;
  std::vector<SampleRecord> samples_;
  Tally first_;
  std::deque<Pending> pending_;
  uint64_t bytes_under_way_ = 0;
};

}  // namespace shardpack
