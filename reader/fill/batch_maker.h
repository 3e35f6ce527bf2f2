#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "reader/fill/filler.h"
#include "reader/fill/step_plan.h"

namespace shardpack {

// Where batches are rendered and kept.
struct Backend {
  std::function<absl::StatusOr<std::unique_ptr<TensorPool>>(const TensorSpec& largest, int depth)> new_pool;
  std::function<std::unique_ptr<Renderer>()> new_renderer;
};

// Turns fetched samples into batches, and replaces bad ones where that is allowed. Safe for many threads.
//
// Rows are filled in groups. A group is one row, or a row and its partner if a filler needs both.
class BatchMaker {
 public:
  // What one thread brings to Fill, and what it gets back.
  struct Worker {
    std::unique_ptr<Renderer> renderer;
    ReadContext context;
    std::vector<shardread::BadSample> bad_samples;  // Those that were replaced.
    int filled_rows = 0;
  };

  static absl::StatusOr<std::unique_ptr<const BatchMaker>> Make(FillSpec spec, Backend backend,
                                                                int batch_size, uint64_t mean_sample_bytes);

  const FillSpec& spec() const { return spec_; }
  int depth() const { return depth_; }  // How many batches to prepare ahead.
  int CountGroups(int rows) const { return in_pairs_ ? CeilDiv(rows, 2) : rows; }

  // A batch with room for the plan's rows.
  absl::StatusOr<BatchData> Start(const StepPlan& plan) const;

  // Fills groups `begin` up to `end`, and drops the plan's hold on their samples. If several fail, the error
  // is that of the first.
  absl::Status Fill(StepPlan& plan, int begin, int end, BatchData& batch, Worker& worker) const;

 private:
  BatchMaker(FillSpec spec, Backend backend);

  std::vector<TensorSpec> Tensors(int rows) const;
  Row Place(int number, const Draw& draw, uint64_t seed, const FetchedSample& sample, BatchData& batch) const;
  void RunFillers(const StepPlan& plan, std::span<Row> rows, BatchData& batch, Worker& worker) const;
  absl::Status Repair(const StepPlan& plan, std::span<Row> group, BatchData& batch, Worker& worker) const;
  absl::Status Explain(const Row& row, const Draw& draw, const ReadContext& context) const;

  const FillSpec spec_;
  const Backend backend_;
  const std::vector<std::unique_ptr<const Filler>> fillers_;
  bool in_pairs_ = false;
  int depth_ = 0;
  std::vector<std::unique_ptr<TensorPool>> pools_;  // One for each tensor.
};

}  // namespace shardpack
