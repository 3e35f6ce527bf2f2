#include "reader/plan/bucket_quota.h"

#include <algorithm>

namespace shardpack {
namespace {

using BucketBatches = std::vector<BucketQuota::Batch>;

void AddEvenBatches(uint32_t bucket, uint64_t samples, uint64_t count, BucketBatches& batches) {
  for (uint64_t i = 0; i < count; ++i)
    batches.push_back({bucket, static_cast<uint32_t>(DealtTo(samples, count, i))});
}

// A bucket that cannot fill a step would never be seen, so its full batches share steps with other buckets'.
BucketBatches ClosingForDrop(const std::vector<uint64_t>& counts, uint64_t partitions, uint64_t size,
                             Random& random, std::vector<uint64_t>& full_steps) {
  BucketBatches rare, spare;
  for (uint32_t bucket = 0; bucket < counts.size(); ++bucket) {
    full_steps[bucket] = counts[bucket] / size / partitions;
    const uint64_t left = counts[bucket] / size % partitions;
    AddEvenBatches(bucket, left * size, left, full_steps[bucket] == 0 ? rare : spare);
  }
  random.Shuffle(rare.begin(), rare.end());
  random.Shuffle(spare.begin(), spare.end());
  const uint64_t steps =
      std::min(CeilDiv<uint64_t>(rare.size(), partitions), (rare.size() + spare.size()) / partitions);
  rare.insert(rare.end(), spare.begin(), spare.end());
  rare.resize(steps * partitions);
  std::ranges::sort(rare, {}, &BucketQuota::Batch::bucket);
  return rare;
}

BucketBatches ClosingForExact(const std::vector<uint64_t>& counts, uint64_t partitions, uint64_t size,
                              std::vector<uint64_t>& full_steps) {
  struct Rest {
    uint64_t samples = 0, batches = 0;
  };
  // A bucket's rest takes up to two steps of its own. If it cannot give each partition a sample, it shares.
  std::vector<Rest> own(counts.size()), shared(counts.size());
  uint64_t shared_batches = 0;
  for (size_t bucket = 0; bucket < counts.size(); ++bucket) {
    const bool shares = size == 1 || counts[bucket] < partitions;
    const uint64_t steps = shares ? counts[bucket] / partitions : CeilDiv(counts[bucket], partitions * size);
    const uint64_t closing = shares ? 0 : std::min<uint64_t>(steps, 2);
    full_steps[bucket] = steps - closing;
    const uint64_t rest = counts[bucket] - full_steps[bucket] * partitions * size;
    (shares ? shared : own)[bucket] = {rest, shares ? CeilDiv(rest, size) : closing * partitions};
    shared_batches += shared[bucket].batches;
  }

  // An empty batch breaks most training loops. So shared batches are split, and then other buckets lend.
  uint64_t vacant = CeilDiv(shared_batches, partitions) * partitions - shared_batches;
  const auto fill_from = [&](const Rest& rest) {
    const uint64_t count = std::min(vacant, rest.samples - rest.batches);
    vacant -= count;
    return count;
  };
  for (Rest& rest : shared) rest.batches += fill_from(rest);
  for (size_t bucket = 0; bucket < counts.size(); ++bucket) {
    const uint64_t lent = fill_from(own[bucket]);
    own[bucket].samples -= lent;
    if (lent > 0) shared[bucket] = {lent, lent};
  }

  BucketBatches batches;
  for (const std::vector<Rest>* rests : {&own, &shared}) {
    for (uint32_t bucket = 0; bucket < counts.size(); ++bucket)
      AddEvenBatches(bucket, (*rests)[bucket].samples, (*rests)[bucket].batches, batches);
  }
  if (vacant > 0) AddEvenBatches(batches.back().bucket, 0, vacant, batches);
  return batches;
}

}  // namespace

BucketQuota BucketQuota::For(const std::vector<uint64_t>& counts, const Stretch& stretch,
                             shardread::Last last, Random random) {
  BucketQuota quota{.full_steps = std::vector<uint64_t>(counts.size())};
  const BucketBatches batches =
      last == shardread::Last::kDrop
          ? ClosingForDrop(counts, stretch.partitions, stretch.batch_size, random, quota.full_steps)
          : ClosingForExact(counts, stretch.partitions, stretch.batch_size, quota.full_steps);
  for (auto first = batches.begin(); first != batches.end(); first += stretch.partitions)
    quota.closing_steps.emplace_back(first, first + stretch.partitions);
  return quota;
}

}  // namespace shardpack
