#include "reader/pipeline/dealer.h"

#include "reader/plan/random.h"

namespace shardpack {

uint64_t IdOf(const ReaderSetup& setup, const Draw& draw) {
  return setup.sources[draw.source].dataset->first_id(draw.shard) + draw.sample;
}

uint64_t SeedOf(const ReaderSetup& setup, uint64_t epoch, const Draw& draw) {
  return Random(Purpose::kAugment, {setup.order.seed, epoch, draw.source, IdOf(setup, draw), draw.occurrence})
      .Next();
}

Dealer::Dealer(const ReaderSetup& setup, Position position, Fetcher& fetcher)
    : setup_(setup),
      position_(std::move(position)),
      fetcher_(fetcher),
      order_(std::make_shared<const EpochOrder>(position_.Order(setup))) {
  for (uint32_t i = 0; i < setup.own_partitions(); ++i) {
    const uint32_t number = setup.first_partition() + i;
    partitions_.push_back(
        {number, {*order_, position_.schedule().Remaining(number, position_.stretch_step())}});
  }
}

StepPlan Dealer::Next() {
  StepPlan plan{.epoch = position_.epoch(), .step = position_.step(), .order = order_};
  const Schedule& schedule = position_.schedule();
  const uint64_t step = position_.stretch_step();
  for (Partition& partition : partitions_) {
    const uint64_t count =
        schedule.Delivered(partition.number, step + 1) - schedule.Delivered(partition.number, step);
    while (partition.rows.size() < count) Submit(partition.cursor.NextWindow(), partition.rows);
    std::move(partition.rows.begin(), partition.rows.begin() + count, std::back_inserter(plan.rows));
    partition.rows.erase(partition.rows.begin(), partition.rows.begin() + count);
  }
  plan.valid = plan.rows.size();
  if (setup_.last == shardread::Last::kPad) Pad(plan);
  position_.Advance();
  return plan;
}

void Dealer::Submit(const std::vector<Draw>& draws, std::deque<StepPlan::Row>& rows) {
  std::vector<uint64_t> seeds;
  seeds.reserve(draws.size());
  for (const Draw& draw : draws) seeds.push_back(SeedOf(setup_, position_.epoch(), draw));
  Fetcher::Window window = fetcher_.Submit(draws, seeds);
  for (size_t i = 0; i < draws.size(); ++i)
    rows.push_back({draws[i], seeds[i], std::move(window.slots[i]), window.number});
}

// Real samples rather than zeros, so that padding is a valid input to any model and loss.
void Dealer::Pad(StepPlan& plan) {
  if (plan.rows.empty()) {
    std::deque<StepPlan::Row> filler;
    Submit({order_->Substitute({}, 0)}, filler);
    plan.rows.push_back(std::move(filler.front()));
  }
  plan.rows.reserve(setup_.options.batch_size);
  for (size_t i = 0; std::ssize(plan.rows) < setup_.options.batch_size; ++i)
    plan.rows.push_back(plan.rows[i]);
}

}  // namespace shardpack
