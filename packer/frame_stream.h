#pragma once

#include <deque>
#include <future>
#include <memory>

#include "common/base/worker_pool.h"
#include "packer/shard_writer.h"
#include "packer/tar/tar_writer.h"

namespace shardpack {

// Gathers samples into frames, compresses those on the workers, and writes them in order.
class FrameStream {
 public:
  // `workers`, of `threads`, must be stopped before this is destroyed.
  FrameStream(ShardWriter& writer, Compression compression, WorkerPool& workers, int threads)
      : writer_(writer), compression_(compression), workers_(workers), encoders_(threads) {}

  absl::Status Add(TarSample sample);
  absl::Status Finish();

 private:
  void CloseFrame();
  absl::Status WriteFinished(uint64_t bytes_to_keep);

  ShardWriter& writer_;
  const Compression compression_;
  WorkerPool& workers_;
  std::vector<std::unique_ptr<FrameEncoder>> encoders_;  // One for each worker.
  std::string tar_;
  std::vector<SampleRecord> samples_;
  std::deque<std::future<absl::StatusOr<PackedFrame>>> frames_;
  uint64_t bytes_under_way_ = 0;
};

}  // namespace shardpack
