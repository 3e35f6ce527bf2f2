// The order of one epoch (docs/reference/order.md): a pure function, computed a window at a time.
#pragma once

#include <utility>
#include <vector>

#include "common/format/state.h"
#include "reader/plan/population.h"
#include "reader/plan/source_order.h"

namespace shardpack {

// Samples in a full shuffle window.
uint64_t WindowSamples(const Population& population, const OrderSettings& settings);
uint64_t MeanSampleBytes(const Population& population);

// Divides an epoch's draws among the partitions of its first stretch. A partition is one rank's share of the
// epoch, unless Options::partitions gives each rank several.
class EpochOrder {
 public:
  EpochOrder(const Population& population, const OrderSettings& settings, uint64_t epoch,
             const Stretch& first);

  uint64_t samples() const { return samples_; }
  const std::vector<SourceOrder>& source_orders() const { return source_orders_; }

  // The range of positions in a source's order that a partition reads.
  std::pair<uint64_t, uint64_t> Run(size_t source, uint32_t partition) const {
    return {Cut(source, partition), Cut(source, partition + 1)};
  }

  // Another of this epoch's samples, to stand in for `draw`, or to fill an empty batch.
  Draw Substitute(const Draw& draw, uint32_t attempt) const;

 private:
  friend class PartitionOrder;

  uint64_t Cut(size_t source, uint32_t partition) const;

  const OrderSettings settings_;
  const uint64_t epoch_, samples_, window_;
  const Stretch first_;
  std::vector<SourceOrder> source_orders_;
  std::vector<uint64_t> source_starts_;  // With the sources laid end to end; one more than there are sources.
  std::vector<uint64_t> extents_;        // For each source, the most samples in one extent.
};

// The order in which one partition delivers its samples.
class PartitionOrder {
 public:
  // `order` must outlive this.
  PartitionOrder(const EpochOrder& order, uint32_t partition);

  // The deliveries from position `begin` on, up to `end` or the end of begin's window.
  std::vector<Draw> Window(uint64_t begin, uint64_t end) const;

 private:
  // The partition's run of one source, cut into extents (ranges that are read in one go) in reading order.
  struct Route {
    std::vector<uint64_t> source_positions;
    std::vector<uint64_t> starts = {0};  // One more than there are extents.
  };

  Route PlanRoute(size_t source) const;
  std::pair<uint64_t, uint64_t> WindowAround(uint64_t read_position) const;
  std::vector<uint64_t> SourceProgress(uint64_t read_position) const;
  std::vector<Draw> Reads(uint64_t begin, uint64_t end) const;

  const EpochOrder& order_;
  const uint32_t partition_;
  std::vector<Route> routes_;
  uint64_t reads_ = 0;
};

}  // namespace shardpack
