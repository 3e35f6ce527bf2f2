#include "reader/pipeline/bucket_dealer.h"

#include <algorithm>

namespace shardpack {

void BucketDealer::Deal(StepPlan& plan) {
  while (batches_.empty()) BeginRound();
  plan.bucket = schedule_.table().shapes[batches_.front().bucket];
  for (const Draw& draw : batches_.front().draws) {
    while (!submitted_.contains(draw)) SubmitPart();
    plan.rows.push_back(std::move(submitted_.extract(draw).mapped()));
  }
  batches_.pop_front();
}

void BucketDealer::BeginRound() {
  std::vector<Draw> due;
  for (BucketCursor::Step& step : cursor_.NextRound()) {
    if (steps_to_skip_ > 0) {
      --steps_to_skip_;
      continue;
    }
    batches_.push_back(std::move(step[spec_.first_partition]));
    std::ranges::copy(batches_.back().draws, std::back_inserter(due));
  }
  if (steps_to_skip_ > 0) return;

  // Samples that have to wait are read with their neighbours if memory allows, and otherwise when they are
  // due.
  std::vector<Draw> wanted = due;
  if (!cursor_.finished())
    std::ranges::copy(cursor_.Waiting(spec_.first_partition), std::back_inserter(wanted));
  if (InParts(wanted).size() > 1) wanted = std::move(due);
  std::map<Draw, StepPlan::Row> earlier = std::exchange(submitted_, {});
  std::erase_if(wanted, [&](const Draw& draw) { return submitted_.insert(earlier.extract(draw)).inserted; });
  unsubmitted_ = InParts(wanted);
  SubmitPart();
}

void BucketDealer::SubmitPart() {
  for (StepPlan::Row& row : Submit(unsubmitted_.front())) submitted_.emplace(Draw(row.draw), std::move(row));
  unsubmitted_.pop_front();
}

}  // namespace shardpack
