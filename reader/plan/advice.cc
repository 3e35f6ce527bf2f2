#include "reader/plan/advice.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace shardpack {
namespace {

// Order 1 keeps a weighted sample's copies together. It scatters passes, though not evenly.
constexpr uint64_t kManyCopies = 4, kManyPasses = 8;
constexpr uint64_t kManyPartitionsPerShard = 8;
constexpr uint64_t kMuchLarger = 4;

// How often the most repeated sample comes in an epoch, or 0 if that is not often.
uint64_t HeavyRepetition(const SourcePopulation& source) {
  if (!source.weighting) {
    const uint64_t passes = source.epoch_samples / Sum(source.members);
    return passes >= kManyPasses ? passes : 0;
  }
  const std::vector<uint64_t>& weights = source.weighting->weights;
  const std::vector<uint64_t> sums = source.weighting->SumShares();
  std::vector<uint32_t> largest(sums.size());
  source.weighting->ForEachMember(
      [&](size_t, int32_t label, uint32_t share) { largest[label] = std::max(largest[label], share); });
  const uint64_t weight_sum = Sum(weights);
  uint64_t most = 0;
  for (size_t label = 0; label < sums.size(); ++label) {
    if (sums[label] > 0)
      most = std::max(most, MulDiv(MulDiv(source.epoch_samples, weights[label], weight_sum), largest[label],
                                   sums[label]));
  }
  return most >= kManyCopies ? most : 0;
}

// Whether a tenth of the bytes lie in shards whose samples are much larger than the median sample's.
bool HasUnequalShards(const SourcePopulation& source) {
  std::vector<std::pair<uint64_t, uint64_t>> shards;  // The size and number of their members.
  shards.reserve(source.members.size());
  for (size_t shard = 0; shard < source.members.size(); ++shard)
    shards.emplace_back(source.SampleBytesIn(shard), source.members[shard]);
  std::sort(shards.begin(), shards.end());
  const uint64_t half = Sum(source.members) / 2;
  uint64_t seen = 0, median = 0;
  __uint128_t all = 0, large = 0;
  for (const auto& [bytes, members] : shards) {
    if (seen <= half) median = bytes;
    seen += members;
    all += __uint128_t{bytes} * members;
    if (bytes / kMuchLarger >= median) large += __uint128_t{bytes} * members;
  }
  return large * 10 >= all;
}

std::optional<std::string> FindWeakness(const PlanSpec& plan) {
  uint64_t shards = 0;
  for (const SourcePopulation& source : *plan.population) {
    if (source.epoch_samples == 0) continue;
    if (const uint64_t copies = HeavyRepetition(source))
      return absl::StrFormat("some samples come %d times an epoch, and their copies can crowd a batch",
                             copies);
    if (HasUnequalShards(source))
      return "some shards have far larger samples than others, and those come in bursts";
    shards += std::ranges::count_if(source.members, [](uint64_t members) { return members > 0; });
  }
  if (plan.stretch.partitions < kManyPartitionsPerShard * shards) return std::nullopt;
  return absl::StrFormat(
      "each shard is split among about %d ranks or partitions, so the same neighbours keep sharing a batch",
      plan.stretch.partitions / shards);
}

}  // namespace

std::optional<std::string> AdviseOnOrder(const PlanSpec& plan) {
  if (plan.order.version != 1 || !plan.order.shuffle) return std::nullopt;
  const std::optional<std::string> weakness = FindWeakness(plan);
  if (!weakness) return std::nullopt;
  return *weakness + "; set order=2 (--order 2) for a better shuffle";
}

std::optional<std::string> AdviseOnBuckets(const PlanSpec& plan, const Position& position) {
  if (!plan.buckets || plan.last != shardread::Last::kDrop || position.step() > 0) return std::nullopt;
  const uint64_t samples = EpochSamples(*plan.population);
  const uint64_t left = samples - position.end_step() * plan.stretch.partitions * plan.stretch.batch_size;
  uint64_t stranded = 0;
  for (const uint64_t count : position.buckets()->counts())
    stranded += count < plan.stretch.batch_size ? count : 0;
  if (stranded == 0 && left * 10 < samples) return std::nullopt;
  return absl::StrFormat(
      "an epoch leaves out %d of %d samples, and never has the %d whose bucket cannot fill a batch; "
      "last=exact delivers them all, and 'shardpack plan' lists the buckets",
      left, samples, stranded);
}

}  // namespace shardpack
