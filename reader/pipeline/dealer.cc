#include "reader/pipeline/dealer.h"

namespace shardpack {

Dealer::Dealer(const PlanSpec& spec, Position position, Fetcher& fetcher)
    : spec_(spec),
      position_(std::move(position)),
      fetcher_(fetcher),
      order_(std::make_shared<const EpochOrder>(position_.Order())) {
  for (uint32_t i = 0; i < spec.own_partitions; ++i) {
    const uint32_t number = spec.first_partition + i;
    partitions_.push_back(
        {number, {*order_, position_.schedule().Remaining(number, position_.stretch_step())}});
  }
}

StepPlan Dealer::Next() {
  const Schedule& schedule = position_.schedule();
  const uint64_t step = position_.stretch_step();
  position_.Advance();
  StepPlan plan{.after = position_, .order = order_};
  for (Partition& partition : partitions_) {
    const uint64_t count =
        schedule.Delivered(partition.number, step + 1) - schedule.Delivered(partition.number, step);
    while (partition.rows.size() < count) Submit(partition.cursor.NextWindow(), partition.rows);
    std::move(partition.rows.begin(), partition.rows.begin() + count, std::back_inserter(plan.rows));
    partition.rows.erase(partition.rows.begin(), partition.rows.begin() + count);
  }
  plan.valid = plan.rows.size();
  if (spec_.last == shardread::Last::kPad) Pad(plan);
  return plan;
}

void Dealer::Submit(const std::vector<Draw>& draws, std::deque<StepPlan::Row>& rows) {
  std::vector<uint64_t> seeds;
  seeds.reserve(draws.size());
  for (const Draw& draw : draws) seeds.push_back(SeedOf(fetcher_.datasets(), position_, draw));
  Fetcher::Window window = fetcher_.Submit(draws, seeds);
  for (size_t i = 0; i < draws.size(); ++i)
    rows.push_back({draws[i], seeds[i], std::move(window.slots[i]), window.number});
}

// Padding repeats real samples rather than using zeros, so that it is a valid input to any model and loss.
void Dealer::Pad(StepPlan& plan) {
  if (plan.rows.empty()) {
    std::deque<StepPlan::Row> filler;
    Submit({order_->Substitute({}, 0)}, filler);
    plan.rows.push_back(std::move(filler.front()));
  }
  plan.rows.reserve(spec_.batch_size());
  for (size_t i = 0; std::ssize(plan.rows) < spec_.batch_size(); ++i) plan.rows.push_back(plan.rows[i]);
}

}  // namespace shardpack
