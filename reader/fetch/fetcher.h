#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include "common/base/worker_pool.h"
#include "common/codec/seek_points/decoder_path.h"
#include "common/dataset/sample_reads.h"
#include "reader/fetch/buffer_pool.h"
#include "reader/fetch/meters.h"
#include "reader/fetch/stream_tuner.h"
#include "reader/plan/population.h"

namespace shardpack {

struct FetchOptions {
  std::vector<std::shared_ptr<StoredDataset>> datasets;
  FieldChoice fields;
  bool salvage = false;
  SeekPointUse seek_points = SeekPointUse::kNever;

  uint64_t read_ahead_bytes = 0;  // Of samples in memory or on their way, unless a batch is waiting for more.
  int threads = 1;                // Of the pool that unpacks.
  uint64_t unpack_priority = 0;
};

// Loads windows of samples in the order asked for, with large reads, as memory allows.
class Fetcher {
 public:
  // Where one sample will be. Its memory counts against the read-ahead until the slot is dropped,
  // which must happen before the fetcher is destroyed.
  class Slot {
   public:
    Slot(Fetcher& fetcher, uint32_t sample) : fetcher_(fetcher), sample_(sample) {}
    ~Slot();
    // Valid once the slot's window has been waited for.
    const absl::StatusOr<std::shared_ptr<const LoadedSample>>& result() const { return result_; }

   private:
    friend Fetcher;
    Fetcher& fetcher_;
    const uint32_t sample_;
    uint32_t deliveries_ = 0;
    std::vector<uint64_t> seeds_;  // Of the deliveries, where they choose frames.
    uint64_t charge_ = 0;
    absl::StatusOr<std::shared_ptr<const LoadedSample>> result_;
  };

  struct Window {
    uint64_t number = 0;
    std::vector<std::shared_ptr<Slot>> slots;  // One for each draw. Draws of one sample share theirs.
  };

  // `workers` must be stopped, after Stop, before the fetcher is destroyed.
  Fetcher(FetchOptions options, WorkerPool& workers, Meters& meters, std::stop_token stop);

  // `seeds` has one for each draw.
  Window Submit(const std::vector<Draw>& draws, const std::vector<uint64_t>& seeds);

  // Blocks until fewer than `samples` submitted ones are still to be started on. False when stopped.
  bool WaitForAppetite(uint64_t samples);

  // Blocks until this window and all before it are loaded, whatever memory they take. False when stopped.
  bool WaitFor(uint64_t window);

  // Call after the stop was requested.
  void Stop();

 private:
  using Slots = std::vector<std::shared_ptr<Slot>>;
  struct Request {
    uint64_t window = 0;
    uint32_t source = 0;
    SampleRead read;
    Slots slots;  // One for each of read.samples.
    SampleBlocks blocks;
  };
  using RequestOrder = std::tuple<uint64_t, uint32_t, size_t, uint32_t>;  // Window, source, shard, sample.

  void PlanShard(uint64_t window, uint32_t source, uint32_t shard, const Slots& slots);
  void Admit();  // Needs the lock.
  void Read(const std::shared_ptr<Request>& request);
  absl::Status OnStorage(uint32_t source, const std::function<absl::Status(StoredDataset&)>& action);
  bool SeekPointsPay(const Request& request);
  void Allocate(const std::shared_ptr<Request>& request);
  void UnpackRequest(Request& request, ChunkDecoder& decoder);
  void Finish(Request& request, const absl::Status& status);
  void MarkLoaded(uint64_t window, size_t slots);  // Needs the lock.
  void Release(uint64_t bytes);

  const FetchOptions options_;
  WorkerPool& workers_;
  Meters& meters_;
  const ReadContext context_;
  ReadBufferPool buffers_;
  std::vector<std::unique_ptr<ChunkDecoder>> decoders_;  // One for each worker.

  std::mutex mutex_;
  std::condition_variable_any changed_;
  StreamTuner tuner_;
  uint64_t next_window_ = 0, urgent_before_ = 0;
  std::map<uint64_t, size_t> unloaded_;  // Slots, for each window that has any.
  uint64_t unstarted_ = 0, held_bytes_ = 0, bytes_in_flight_ = 0;
  std::map<uint32_t, absl::Status> outages_;  // By source.
  bool blocked_ = false;
  double last_blocked_ = 0;
  std::map<RequestOrder, std::shared_ptr<Request>> waiting_;
  // malloc keeps a heap for each thread. Samples allocated on many would grow each heap to its own peak.
  WorkerPool allocator_{1, "shardread-alloc"};
  WorkerPool readers_;
};

}  // namespace shardpack
