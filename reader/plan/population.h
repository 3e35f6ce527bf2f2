// What the plan draws from: sizes and selections, but no data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "common/format/index.h"

namespace shardpack {

// Divides a source's draws among its classes, and each class's draws among its members.
struct Weighting {
  std::vector<uint64_t> weights;  // By label: the class's share of the epoch. 0 if it has no member.
  // Of each member, by shard. Without labels there is one class, and without shares each member's is 1.
  std::vector<std::vector<int32_t>> labels;
  std::vector<std::vector<uint32_t>> shares = {};

  int32_t LabelOf(size_t shard, size_t member) const { return labels.empty() ? 0 : labels[shard][member]; }
  uint32_t ShareOf(size_t shard, size_t member) const { return shares.empty() ? 1 : shares[shard][member]; }

  // Calls `visit` with each member's shard, label and share.
  template <typename Visit>
  void ForEachMember(const Visit& visit) const {
    for (size_t shard = 0; shard < std::max(labels.size(), shares.size()); ++shard) {
      const size_t members = labels.empty() ? shares[shard].size() : labels[shard].size();
      for (size_t member = 0; member < members; ++member)
        visit(shard, LabelOf(shard, member), ShareOf(shard, member));
    }
  }

  // By label: the sum of its members' shares.
  std::vector<uint64_t> SumShares() const {
    std::vector<uint64_t> sums(weights.size());
    ForEachMember([&](size_t, int32_t label, uint64_t share) { sums[label] += share; });
    return sums;
  }
};

// One dataset's part in an epoch.
struct SourcePopulation {
  std::vector<uint64_t> members;                 // For each shard, how many of its samples take part.
  std::shared_ptr<const SampleTable> selection;  // Which samples take part; null for all.
  std::shared_ptr<const Weighting> weighting;    // Null for equal chances. Needs a selection.
  uint64_t epoch_samples = 0;  // How many to draw. It may be more or fewer than the members.
  uint64_t sample_bytes = 1;   // The mean size of a sample, as the order in use defines it.
  std::vector<uint64_t> shard_sample_bytes = {};  // The same for each shard. Empty if they are all alike.

  uint32_t SampleAt(size_t shard, uint64_t member) const {
    return selection ? (*selection)[shard][member] : member;
  }
  uint64_t SampleBytesIn(size_t shard) const {
    return shard_sample_bytes.empty() ? sample_bytes : shard_sample_bytes[shard];
  }
};

using Population = std::vector<SourcePopulation>;

inline uint64_t EpochSamples(const Population& population) {
  uint64_t total = 0;
  for (const SourcePopulation& source : population) total += source.epoch_samples;
  return total;
}

struct OrderSettings {
  uint64_t seed = 0;
  bool shuffle = true;
  uint64_t window = 0;   // In samples; 0 for the default.
  uint32_t repeats = 1;  // Deliveries of each sample that is read.
  uint32_t nodes = 1;    // Groups of partitions that keep their shards from epoch to epoch.
  uint32_t version = 1;  // Which order.

  // Without a shuffle, order 2 takes the steps of order 1.
  bool spreads() const { return shuffle && version >= 2; }
};

// One delivery of one sample.
struct Draw {
  uint32_t source = 0, shard = 0, sample = 0;
  uint32_t occurrence = 0;  // Tells apart the deliveries of one sample within an epoch.
  // NOLINTNEXTLINE(modernize-use-nullptr): a false alarm.
  auto operator<=>(const Draw&) const = default;
};

}  // namespace shardpack
