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
  uint64_t stamps = 0;    // Sums up the stamps of the samples so far.
  uint64_t source_bytes = 0;
};

// Gathers samples into chunks, compresses those on workers, and writes them to shards in order.
class ChunkStream {
 public:
  // Gets each closed shard. Packing can start again from `next`. Where the shard ends also depended on the
  // samples that did not fit, which reach up to `seen`.
  using OnShard = std::function<absl::Status(Manifest shard, const Tally& next, const Tally& seen)>;

  ChunkStream(ShardWriter writer, int threads, OnShard on_shard)
      : writer_(std::move(writer)), on_shard_(std::move(on_shard)), encoders_(threads) {}

  // `workers`, of `threads`, must be stopped before this is destroyed, and not before Drain except to give
  // up.
  absl::Status Add(TarSample sample, const Tally& before, const Tally& after, WorkerPool& workers);
  // Writes all that is with the workers.
  absl::Status Drain() { return WriteFinished(0); }
  // Closes the last shard, which may be none.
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
