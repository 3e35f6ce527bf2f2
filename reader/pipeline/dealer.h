#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "reader/fill/step_plan.h"

namespace shardpack {

// Deals one rank's part of an epoch into steps, and submits windows to the fetcher as it reaches them.
class Dealer {
 public:
  Dealer(const PlanSpec& spec, Position position, Fetcher& fetcher);

  bool finished() const { return position_.finished(); }
  StepPlan Next();

 private:
  struct Partition {
    uint32_t number;
    SegmentCursor cursor;
    std::deque<StepPlan::Row> rows;
  };

  void Submit(const std::vector<Draw>& draws, std::deque<StepPlan::Row>& rows);
  void Pad(StepPlan& plan);

  const PlanSpec& spec_;
  Position position_;
  Fetcher& fetcher_;
  const std::shared_ptr<const EpochOrder> order_;
  std::deque<Partition> partitions_;
};

}  // namespace shardpack
