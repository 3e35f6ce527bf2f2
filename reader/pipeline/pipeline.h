#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "reader/pipeline/batch_store.h"
#include "reader/pipeline/row_filler.h"

namespace shardpack {

// Makes one rank's batches from a position on, and runs on into the epoch that is expected next.
//
//   dealing thread -> fetcher's I/O threads -> assembling thread -> workers -> Next
//
// The workers also unpack what the fetcher reads. Destruction cancels every stage.
class Pipeline {
 public:
  // `setup`, `store` and `meters` must outlive it. Epochs are `stride` apart.
  Pipeline(const ReaderSetup& setup, const BatchStore& store, Meters& meters, Position start,
           uint64_t stride);
  ~Pipeline();

  // Whether the next batch, which must be due, is ready within `seconds`.
  bool Wait(double seconds);
  // Once it is.
  absl::StatusOr<BatchData> Take();

  // After an epoch's last batch: whether the batches that follow are those of `epoch`.
  bool ContinueWith(uint64_t epoch);

 private:
  struct Job {
    StepPlan plan;
    BatchData batch;
    int unfilled = 0;              // Groups of rows.
    int failed_group = INT32_MAX;  // The lowest, so that timing does not choose the error.
    absl::Status status;
    bool done = false;
  };

  bool Reads(uint64_t epoch) const;
  void RunStage(const std::function<absl::Status()>& stage);
  absl::Status Deal(const Position& start);
  absl::Status Assemble();
  void FillGroups(Job& job, int begin, int end, int worker);
  void Complete(Job& job);

  const ReaderSetup& setup_;
  const BatchStore& store_;
  Meters& meters_;
  const uint64_t stride_;
  const size_t depth_;
  std::stop_source stop_;
  WorkerPool workers_;
  std::vector<std::unique_ptr<RowFiller>> fillers_;  // One for each worker.
  Fetcher fetcher_;

  std::mutex mutex_;
  std::condition_variable_any dealt_, room_, done_;
  uint64_t current_epoch_;
  uint64_t epochs_entered_ = 1;
  std::deque<StepPlan> steps_;
  uint64_t queued_rows_ = 0;
  std::deque<std::unique_ptr<Job>> jobs_;
  absl::Status failure_;  // Of a stage rather than of a batch.
  std::jthread dealing_, assembling_;
};

}  // namespace shardpack
