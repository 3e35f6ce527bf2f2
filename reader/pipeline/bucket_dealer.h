#pragma once

#include <map>

#include "reader/pipeline/dealer.h"

namespace shardpack {

// Reads whole windows, and holds each sample until its bucket's step comes. A rank is one partition.
class BucketDealer final : public Dealer {
 public:
  using Dealer::Dealer;

 private:
  void Deal(StepPlan& plan) override;
  void BeginRound();
  void SubmitPart();

  const BucketSchedule& schedule_ = *position_.buckets();
  BucketCursor cursor_{schedule_};
  uint64_t steps_to_skip_ = position_.stretch_step();
  std::deque<BucketCursor::Batch> batches_;  // This rank's, in what is left of the round.
  std::map<Draw, StepPlan::Row> submitted_;
  std::deque<std::vector<Draw>> unsubmitted_;
};

}  // namespace shardpack
