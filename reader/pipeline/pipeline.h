#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "reader/fill/batch_maker.h"

namespace shardpack {

// What the shuffle windows of a rank's partitions take together, by the mean size of a sample.
uint64_t OwnWindowBytes(const PlanSpec& plan);

struct PipelineSpec {
  PlanSpec plan;
  FetchOptions fetch;                              // The pipeline sets its memory.
  uint64_t planned_epochs = 0;                     // Nothing after them is read ahead. 0 for no limit.
  uint64_t stride = 1;                             // From one epoch to the one that is expected next.
  std::function<void(const BatchData&)> on_ready;  // Sees each batch before it can be taken, on any thread.
};

// Makes one rank's batches from a position on, and runs on into the epoch that is expected next.
//
//   dealing thread -> fetcher's I/O threads -> assembling thread -> workers -> Take
//
// The workers also unpack what the fetcher reads. Destruction cancels every stage.
class Pipeline {
 public:
  // `maker` and `meters` must outlive it.
  Pipeline(PipelineSpec spec, const BatchMaker& maker, Meters& meters, Position start);
  ~Pipeline();

  // Waits up to `seconds` for the next batch, which must be due, or for a failure. False if neither came.
  bool Wait(double seconds);
  // Call it once Wait has returned true.
  absl::StatusOr<BatchData> Take();

  // After an epoch's last batch: whether the batches that follow are those of `epoch`.
  bool ContinueWith(uint64_t epoch);

 private:
  struct Job {
    StepPlan plan;
    DraftBatch draft;
    int unfilled = 0;           // Groups of rows.
    int failed_at = INT32_MAX;  // The earliest task that failed, so that timing does not choose the error.
    absl::Status status;
    bool done = false;
  };

  bool Reads(uint64_t epoch) const;
  void Fail(const absl::Status& failure);
  template <typename Stage>
  void RunStage(const Stage& stage);
  absl::Status Deal(const Position& start);
  absl::Status Assemble();
  bool AwaitWindow(uint64_t window);
  void FillGroups(Job& job, int begin, int end, int worker);
  void Complete(Job& job);

  const PipelineSpec spec_;
  const BatchMaker& maker_;
  Meters& meters_;
  std::stop_source stop_;
  WorkerPool workers_;
  std::vector<BatchMaker::Worker> worker_states_;
  Fetcher fetcher_;

  std::mutex mutex_;
  std::condition_variable_any dealt_, room_, done_, task_ended_;
  uint64_t current_epoch_;
  uint64_t epochs_entered_ = 1;
  std::deque<StepPlan> steps_;
  uint64_t queued_rows_ = 0;
  int unfinished_tasks_ = 0;
  std::deque<std::unique_ptr<Job>> jobs_;  // Workers write to a job until it is done, so it stays until then.
  absl::Status failure_;  // Of a stage, not of one batch. After it, unfinished batches may never finish.
  std::jthread dealing_, assembling_;
};

}  // namespace shardpack
