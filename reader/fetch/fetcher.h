#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include "common/base/worker_pool.h"
#include "common/dataset/sample_reads.h"
#include "reader/fetch/buffer_pool.h"
#include "reader/fetch/meters.h"
#include "reader/fetch/read_budget.h"
#include "reader/fetch/stream_tuner.h"
#include "reader/plan/population.h"

namespace shardpack {

using Datasets = std::vector<std::shared_ptr<StoredDataset>>;  // One for each source.
using FetchedSample = absl::StatusOr<std::shared_ptr<const LoadedSample>>;

FetchedSample Share(absl::StatusOr<LoadedSample> sample);

enum class SeekPointUse { kWhereItPays, kAlways, kNever };

struct FetchOptions {
  Datasets datasets;
  FieldChoice fields;
  bool salvage = false;  // Whether to use what is left of a shard that has the wrong size.
  SeekPointUse seek_points = SeekPointUse::kNever;

  // Of samples in memory or on their way. The second holds while a batch is waiting for more.
  uint64_t read_ahead_bytes = 0, sample_bytes = 0;
  uint64_t buffer_bytes = 0;  // Of reads, in use or spare.
  int threads = 1;            // Of the pool that unpacks.
  uint64_t unpack_priority = 0;
};

// Loads windows of samples in the order asked for, with large reads, as memory allows.
class Fetcher {
 public:
  // Where one sample will be. Its memory counts against the read-ahead until the slot is dropped,
  // which must happen before the fetcher is destroyed.
  class Slot {
   public:
    explicit Slot(uint32_t sample) : sample_(sample) {}
    // Valid once the slot's window has been waited for.
    const FetchedSample& result() const { return result_; }

   private:
    friend Fetcher;
    const uint32_t sample_;
    uint32_t deliveries_ = 0;      // How often the window holds this sample.
    std::vector<uint64_t> seeds_;  // One for each delivery, if they choose the frames of a clip.
    ReadBudget::Lease lease_;
    FetchedSample result_;
  };

  struct Window {
    uint64_t number = 0;
    std::vector<std::shared_ptr<Slot>> slots;  // One for each draw. Draws of one sample share theirs.
  };

  // `workers` must be stopped before the fetcher is destroyed. `on_failure` hears of a fault that belongs to
  // no sample, such as running out of memory. After that, a window may never finish loading.
  Fetcher(FetchOptions options, WorkerPool& workers, Meters& meters, std::stop_token stop,
          const WorkerPool::OnFailure& on_failure);

  const Datasets& datasets() const { return options_.datasets; }

  // `seeds` has one for each draw.
  Window Submit(const std::vector<Draw>& draws, const std::vector<uint64_t>& seeds);

  // Blocks until fewer than this many submitted samples are waiting for their read to start. False when
  // stopped.
  bool WaitForAppetite(uint64_t samples);

  enum class Outcome { kLoaded, kNoRoom, kStopped };
  // Blocks until this window and all before it are loaded, or until they lack the memory for that. With
  // `at_any_cost`, they take whatever memory they need.
  Outcome WaitFor(uint64_t window, bool at_any_cost);

  // Call after the stop was requested.
  void Stop();

 private:
  using Slots = std::vector<std::shared_ptr<Slot>>;
  struct Request {
    uint64_t window = 0;
    uint32_t source = 0;
    SampleRead read;
    Slots slots;          // One for each of read.samples.
    uint64_t charge = 0;  // What its samples count against the budget.
    SampleBlocks blocks;
  };
  using RequestOrder = std::tuple<uint64_t, uint32_t, size_t, uint32_t>;  // Window, source, shard, sample.

  void PlanShard(uint64_t window, uint32_t source, uint32_t shard, const Slots& slots);
  void Admit();  // Starts the waiting reads that memory allows. Needs the lock.
  void Read(const std::shared_ptr<Request>& request);
  absl::Status OnStorage(uint32_t source, const std::function<absl::Status(StoredDataset&)>& action);
  bool SeekPointsPay(const Request& request);
  void Allocate(const std::shared_ptr<Request>& request);
  void UnpackRequest(Request& request, int worker);
  void Finish(Request& request, const absl::Status& status);
  void MarkLoaded(uint64_t window, size_t slots);  // Needs the lock.
  void OnRoom(const WorkerPool::OnFailure& on_failure);

  const FetchOptions options_;
  WorkerPool& workers_;
  Meters& meters_;
  const ReadContext context_;
  ReadBudget budget_;
  ReadBufferPool buffers_;
  std::vector<std::unique_ptr<ChunkDecoder>> decoders_;  // One for each worker.

  std::mutex mutex_;
  std::condition_variable_any changed_;
  StreamTuner tuner_;
  uint64_t next_window_ = 0, urgent_before_ = 0, forced_before_ = 0;
  std::map<uint64_t, size_t> unloaded_;  // Slots, for each window that has any.
  uint64_t unstarted_ = 0, bytes_in_flight_ = 0;
  std::map<uint32_t, absl::Status> outages_;  // By source.
  bool blocked_ = false, is_idle_ = false;
  double admitted_at_ = 0, spare_seconds_ = 0;
  std::map<RequestOrder, std::shared_ptr<Request>> waiting_;
  // malloc keeps a heap for each thread. Samples allocated on many would grow each heap to its own peak.
  WorkerPool allocator_;
  WorkerPool readers_;
};

}  // namespace shardpack
