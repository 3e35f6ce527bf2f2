#include "reader/pipeline/dealer.h"

#include <algorithm>

#include "reader/pipeline/bucket_dealer.h"

namespace shardpack {
namespace {

// Delivers each partition's windows as they are.
class WindowDealer final : public Dealer {
 public:
  WindowDealer(const PlanSpec& spec, const Position& position, Fetcher& fetcher, uint64_t most_window_bytes)
      : Dealer(spec, position, fetcher, most_window_bytes) {
    for (uint32_t i = 0; i < spec.own_partitions; ++i) {
      const uint32_t number = spec.first_partition + i;
      partitions_.push_back(
          {number, {*order_, position.schedule().Remaining(number, position.stretch_step())}});
    }
  }

 private:
  struct Partition {
    uint32_t number;
    SegmentCursor cursor;
    std::deque<StepPlan::Row> rows;
    std::deque<std::vector<Draw>> unsubmitted;  // Parts of the current window.
  };

  void Deal(StepPlan& plan) override {
    const Schedule& schedule = position_.schedule();
    const uint64_t step = position_.stretch_step();
    for (Partition& partition : partitions_) {
      const uint64_t count =
          schedule.Delivered(partition.number, step + 1) - schedule.Delivered(partition.number, step);
      while (partition.rows.size() < count) {
        if (partition.unsubmitted.empty()) partition.unsubmitted = InParts(partition.cursor.NextWindow());
        std::ranges::move(Submit(partition.unsubmitted.front()), std::back_inserter(partition.rows));
        partition.unsubmitted.pop_front();
      }
      std::move(partition.rows.begin(), partition.rows.begin() + count, std::back_inserter(plan.rows));
      partition.rows.erase(partition.rows.begin(), partition.rows.begin() + count);
    }
  }

  std::deque<Partition> partitions_;
};

}  // namespace

std::unique_ptr<Dealer> Dealer::Make(const PlanSpec& spec, const Position& position, Fetcher& fetcher,
                                     uint64_t most_window_bytes) {
  if (position.buckets()) return std::make_unique<BucketDealer>(spec, position, fetcher, most_window_bytes);
  return std::make_unique<WindowDealer>(spec, position, fetcher, most_window_bytes);
}

Dealer::Dealer(const PlanSpec& spec, Position position, Fetcher& fetcher, uint64_t most_window_bytes)
    : spec_(spec),
      position_(std::move(position)),
      order_(position_.buckets() ? position_.buckets()->order()
                                 : std::make_shared<const EpochOrder>(position_.Order())),
      fetcher_(fetcher),
      most_part_bytes_(std::max<uint64_t>(1, most_window_bytes / spec.own_partitions)) {}

StepPlan Dealer::Next() {
  StepPlan plan{.after = position_, .order = order_};
  Deal(plan);
  position_.Advance();
  plan.after.Advance();
  plan.valid = plan.rows.size();
  if (spec_.last == shardread::Last::kPad) Pad(plan);
  return plan;
}

std::deque<std::vector<Draw>> Dealer::InParts(const std::vector<Draw>& window) const {
  const auto bytes_of = [&](const Draw& draw) {
    const ShardInfo& shard = fetcher_.datasets()[draw.source]->manifest().shards[draw.shard];
    return shard.tar_bytes / shard.samples;
  };
  const auto total_of = [&](const std::vector<Draw>& draws) {
    uint64_t bytes = 0;
    for (const Draw& draw : draws) bytes += bytes_of(draw);
    return bytes;
  };
  const uint64_t total = total_of(window);
  if (total <= most_part_bytes_) return {window};
  // The copies of a sample share their memory.
  std::vector<Draw> distinct = window;
  for (Draw& draw : distinct) draw.occurrence = 0;
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  if (total_of(distinct) <= most_part_bytes_) return {window};

  const uint64_t part_bytes = CeilDiv(total, CeilDiv(total, most_part_bytes_));
  std::deque<std::vector<Draw>> parts;
  uint64_t filled = part_bytes;
  for (const Draw& draw : window) {
    if (filled >= part_bytes) parts.emplace_back(), filled = 0;
    parts.back().push_back(draw);
    filled += bytes_of(draw);
  }
  return parts;
}

std::vector<StepPlan::Row> Dealer::Submit(const std::vector<Draw>& draws) {
  std::vector<uint64_t> seeds;
  seeds.reserve(draws.size());
  for (const Draw& draw : draws) seeds.push_back(SeedOf(fetcher_.datasets(), position_, draw));
  Fetcher::Window window = fetcher_.Submit(draws, seeds);
  std::vector<StepPlan::Row> rows;
  rows.reserve(draws.size());
  for (size_t i = 0; i < draws.size(); ++i)
    rows.push_back({draws[i], seeds[i], std::move(window.slots[i]), window.number});
  return rows;
}

// Padding repeats real samples rather than using zeros, so that it is a valid input to any model and loss.
void Dealer::Pad(StepPlan& plan) {
  if (plan.rows.empty()) plan.rows = Submit({order_->Substitute({}, 0)});
  plan.rows.reserve(spec_.batch_size());
  for (size_t i = 0; std::ssize(plan.rows) < spec_.batch_size(); ++i) plan.rows.push_back(plan.rows[i]);
}

}  // namespace shardpack
