#include "reader/plan/bucket_schedule.h"

#include <algorithm>
#include <numeric>

namespace shardpack {

absl::StatusOr<BucketSchedule> BucketSchedule::Make(const Population& population,
                                                    const OrderSettings& settings, uint64_t epoch,
                                                    std::shared_ptr<const BucketTable> table,
                                                    std::span<const Stretch> stretches,
                                                    shardread::Last last) {
  BucketSchedule schedule;
  schedule.settings_ = settings;
  schedule.epoch_ = settings.shuffle ? epoch : 0;
  schedule.order_ = std::make_shared<const EpochOrder>(population, settings, epoch, stretches.front());
  schedule.table_ = std::move(table);
  schedule.CountBuckets(population);
  std::vector<Supply> supplies;
  for (const Segment& segment : FirstSegments(EpochSamples(population), stretches.front().partitions))
    supplies.push_back({segment});
  for (const Stretch& stretch : stretches) {
    schedule.Begin(supplies, stretch, last);
    RETURN_IF_ERROR(CheckStepsTaken(stretch, schedule.steps()));
    if (&stretch == &stretches.back()) break;
    supplies = BucketCursor(schedule).HandOver(stretch.steps, schedule.counts_);
    ++schedule.stretch_number_;
  }
  return schedule;
}

void BucketSchedule::CountBuckets(const Population& population) {
  counts_.assign(table_->shapes.size(), 0);
  for (uint32_t number = 0; number < population.size(); ++number) {
    const SourcePopulation& source = population[number];
    const uint64_t members = Sum(source.members), passes = source.epoch_samples / members;
    if (source.weighting || passes * members != source.epoch_samples) {
      for (uint64_t position = 0; position < source.epoch_samples; ++position)
        ++counts_[table_->Of(order_->At(number, position))];
      continue;
    }
    // Whole passes are counted far more quickly without the order.
    for (uint32_t shard = 0; shard < source.members.size(); ++shard) {
      for (uint64_t member = 0; member < source.members[shard]; ++member)
        counts_[table_->Of({number, shard, source.SampleAt(shard, member)})] += passes;
    }
  }
}

void BucketSchedule::Begin(const std::vector<Supply>& supplies, const Stretch& stretch,
                           shardread::Last last) {
  stretch_ = stretch;
  quota_ = BucketQuota::For(counts_, stretch, last, RandomFor(Use::kQuota, 0));
  supplies_.assign(stretch.partitions, {});
  const uint64_t samples = Sum(counts_);
  auto next = supplies.begin();
  uint64_t used = 0;  // Of that supply.
  for (uint32_t partition = 0; partition < stretch.partitions; ++partition) {
    for (uint64_t due = DealtTo(samples, stretch.partitions, partition); due > 0;) {
      const uint64_t count = std::min(due, next->size() - used), begin = next->segment.begin + used;
      Supply& part = supplies_[partition].emplace_back();
      if (next->left.empty()) {
        part.segment = {next->segment.origin, begin, begin + count};
      } else {
        part.left.assign(next->left.begin() + used, next->left.begin() + used + count);
      }
      due -= count;
      if ((used += count) == next->size()) ++next, used = 0;
    }
  }
}

Random BucketSchedule::RandomFor(Use use, uint64_t number) const {
  return {Purpose::kBuckets, {settings_.seed, epoch_, stretch_number_, static_cast<uint64_t>(use), number}};
}

BucketCursor::BucketCursor(const BucketSchedule& schedule)
    : schedule_(schedule), partitions_(schedule.supplies_.size()), full_steps_(schedule.quota_.full_steps) {
  for (size_t i = 0; i < partitions_.size(); ++i) {
    partitions_[i].supplies = schedule.supplies_[i];
    partitions_[i].queues.resize(full_steps_.size());
  }
}

std::vector<BucketCursor::Step> BucketCursor::NextRound() {
  TakeIn();
  const std::vector<BucketQuota::Step> chosen = ChooseSteps();
  const size_t count = partitions_.size();
  std::vector<uint64_t> wanted(full_steps_.size() * count);  // By bucket, and then by partition.
  for (const BucketQuota::Step& step : chosen) {
    for (size_t i = 0; i < count; ++i) wanted[step[i].bucket * count + i] += step[i].size;
  }
  for (uint32_t bucket = 0; bucket < full_steps_.size(); ++bucket)
    Balance(bucket, std::span(wanted).subspan(bucket * count, count));

  std::vector<Step> steps(chosen.size(), Step(count));
  for (size_t i = 0; i < count; ++i) {
    std::vector<std::vector<Draw>>& queues = partitions_[i].queues;
    std::vector<size_t> taken(queues.size());
    for (size_t step = 0; step < steps.size(); ++step) {
      const auto [bucket, size] = chosen[step][i];
      const auto first = queues[bucket].begin() + std::exchange(taken[bucket], taken[bucket] + size);
      steps[step][i] = {bucket, {first, first + size}};
    }
    for (size_t bucket = 0; bucket < queues.size(); ++bucket)
      queues[bucket].erase(queues[bucket].begin(), queues[bucket].begin() + taken[bucket]);
  }
  ++round_;
  return steps;
}

std::vector<Draw> BucketCursor::Waiting(uint32_t partition) const {
  std::vector<Draw> draws;
  for (const std::vector<Draw>& queue : partitions_[partition].queues)
    draws.insert(draws.end(), queue.begin(), queue.end());
  draws.insert(draws.end(), partitions_[partition].window.begin(), partitions_[partition].window.end());
  return draws;
}

void BucketCursor::OpenWindow(Partition& partition) const {
  if (partition.rest.begin == partition.rest.end) {
    partition.window = std::move(partition.supplies.front().left);
    partition.rest = partition.supplies.front().segment;
    partition.supplies.pop_front();
    if (!partition.window.empty()) return;
    partition.origin.emplace(*schedule_.order_, std::vector{partition.rest});
  }
  partition.window = partition.origin->NextWindow();
  partition.rest.begin += partition.window.size();
}

// All take equally many, or the queues would drift apart.
void BucketCursor::TakeIn() {
  size_t most = SIZE_MAX;
  for (Partition& partition : partitions_) {
    if (partition.window.empty() && partition.has_more()) OpenWindow(partition);
    if (partition.has_more()) most = std::min(most, partition.window.size());
  }
  finished_ = most == SIZE_MAX;
  for (Partition& partition : partitions_) {
    const auto end = partition.window.begin() + std::min(most, partition.window.size());
    for (auto draw = partition.window.begin(); draw != end; ++draw)
      partition.queues[schedule_.table_->Of(*draw)].push_back(*draw);
    partition.window.erase(partition.window.begin(), end);
  }
}

std::vector<BucketQuota::Step> BucketCursor::ChooseSteps() {
  const uint32_t size = schedule_.stretch_.batch_size;
  std::vector<BucketQuota::Step> steps;
  for (uint32_t bucket = 0; bucket < full_steps_.size(); ++bucket) {
    uint64_t shortest = UINT64_MAX, all = 0;
    for (const Partition& partition : partitions_) {
      shortest = std::min<uint64_t>(shortest, partition.queues[bucket].size());
      all += partition.queues[bucket].size();
    }
    // Moving samples costs seeks, and waiting costs memory. So they move only once two steps' worth wait.
    const uint64_t ready = std::max(shortest / size + 1, all / size / partitions_.size()) - 1;
    const uint64_t count = finished_ ? full_steps_[bucket] : std::min(full_steps_[bucket], ready);
    full_steps_[bucket] -= count;
    steps.insert(steps.end(), count, BucketQuota::Step(count > 0 ? partitions_.size() : 0, {bucket, size}));
  }
  const std::vector<BucketQuota::Step>& closing = schedule_.quota_.closing_steps;
  if (finished_) steps.insert(steps.end(), closing.begin(), closing.end());
  if (schedule_.settings_.shuffle)
    schedule_.RandomFor(BucketSchedule::Use::kSteps, round_).Shuffle(steps.begin(), steps.end());
  return steps;
}

// A partition that lacks samples takes them from those with most to spare. It takes neighbours in a shard,
// which one short read fetches.
void BucketCursor::Balance(uint32_t bucket, std::span<const uint64_t> wanted) {
  const auto queue = [&](uint32_t partition) -> std::vector<Draw>& {
    return partitions_[partition].queues[bucket];
  };
  const auto spare = [&](uint32_t partition) {
    return std::ssize(queue(partition)) - static_cast<int64_t>(wanted[partition]);
  };
  std::vector<uint32_t> givers(partitions_.size());
  std::iota(givers.begin(), givers.end(), 0);
  std::ranges::stable_sort(givers, std::greater(), spare);
  auto giver = givers.begin();
  for (uint32_t taker = 0; taker < partitions_.size(); ++taker) {
    while (spare(taker) < 0) {
      if (spare(*giver) == 0) ++giver;
      std::vector<Draw> sorted = queue(*giver);
      std::sort(sorted.begin(), sorted.end());
      const Draw first = sorted[sorted.size() - std::min(-spare(taker), spare(*giver))];
      const auto moves = [&](const Draw& draw) { return draw >= first; };
      std::ranges::copy_if(queue(*giver), std::back_inserter(queue(taker)), moves);
      std::erase_if(queue(*giver), moves);
    }
  }
}

std::vector<BucketSchedule::Supply> BucketCursor::HandOver(uint64_t steps, std::vector<uint64_t>& counts) {
  std::vector<std::vector<Draw>> left(partitions_.size());
  while (steps > 0) {
    for (const Step& step : NextRound()) {
      for (size_t i = 0; i < step.size(); ++i) {
        const auto& [bucket, draws] = step[i];
        if (steps > 0) counts[bucket] -= draws.size();
        if (steps == 0) left[i].insert(left[i].end(), draws.begin(), draws.end());
      }
      steps -= steps > 0;
    }
  }
  std::vector<BucketSchedule::Supply> supplies;
  for (uint32_t i = 0; i < partitions_.size(); ++i) {
    std::ranges::copy(Waiting(i), std::back_inserter(left[i]));
    if (schedule_.settings_.shuffle)
      schedule_.RandomFor(BucketSchedule::Use::kHandOver, i).Shuffle(left[i].begin(), left[i].end());
    supplies.push_back({.left = std::move(left[i])});
    supplies.push_back({partitions_[i].rest});
    std::ranges::move(partitions_[i].supplies, std::back_inserter(supplies));
  }
  std::erase_if(supplies, [](const BucketSchedule::Supply& supply) { return supply.size() == 0; });
  return supplies;
}

}  // namespace shardpack
