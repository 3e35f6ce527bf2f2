#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "reader/fill/step_plan.h"

namespace shardpack {

// Deals one rank's part of an epoch into steps, and submits windows to the fetcher as it reaches them.
class Dealer {
 public:
  // Windows that would take more than `most_window_bytes` together are submitted in parts. That keeps the
  // order, but makes the reads smaller.
  static std::unique_ptr<Dealer> Make(const PlanSpec& spec, const Position& position, Fetcher& fetcher,
                                      uint64_t most_window_bytes);
  Dealer(const PlanSpec& spec, Position position, Fetcher& fetcher, uint64_t most_window_bytes);
  virtual ~Dealer() = default;

  bool finished() const { return position_.finished(); }
  StepPlan Next();

 protected:
  // Adds the rows of the step that `position_` is at.
  virtual void Deal(StepPlan& plan) = 0;

  std::deque<std::vector<Draw>> InParts(const std::vector<Draw>& window) const;
  std::vector<StepPlan::Row> Submit(const std::vector<Draw>& draws);

  const PlanSpec& spec_;
  Position position_;
  const std::shared_ptr<const EpochOrder> order_;

 private:
  void Pad(StepPlan& plan);

  Fetcher& fetcher_;
  const uint64_t most_part_bytes_;
};

}  // namespace shardpack
