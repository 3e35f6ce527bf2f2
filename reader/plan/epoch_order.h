// The order of one epoch (docs/reference/order.md): a pure function, computed a window at a time.
#pragma once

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
  // Positions in a source's order that lie in one piece, and are read in one go.
  struct Extent {
    uint64_t position = 0, length = 0;
  };
  // What a partition reads of one stream, in the order of reading.
  struct Route {
    uint32_t source = 0;
    std::vector<Extent> extents;
  };

  EpochOrder(const Population& population, const OrderSettings& settings, uint64_t epoch,
             const Stretch& first);

  uint64_t samples() const { return samples_; }
  std::vector<Route> Routes(uint32_t partition) const;
  Draw At(uint32_t source, uint64_t position) const { return source_orders_[source].At(position); }

  // Another of this epoch's samples, to stand in for `draw`, or to fill an empty batch.
  Draw Substitute(const Draw& draw, uint32_t attempt) const;

 private:
  friend class PartitionOrder;

  // In order 1, each source is one stream.
  struct Stream : SourceOrder::Stream {
    uint32_t source = 0;
    uint64_t source_start = 0;  // With the sources laid end to end.
  };

  // How many of a source's positions from `begin` up to `end` go to the partitions from `first` up to `stop`.
  uint64_t Dealt(const Stream& stream, uint64_t begin, uint64_t end, uint64_t first, uint64_t stop) const;
  // Where a partition's share of a stream would start if the shares were laid end to end.
  uint64_t Cut(const Stream& stream, uint64_t partition) const;
  uint64_t ExtentSamples(uint64_t sample_bytes) const;
  void AddExtents(const Stream& stream, uint64_t begin, uint64_t end, std::vector<Extent>& extents) const;
  std::vector<Extent> OneRun(size_t number, uint32_t partition) const;
  std::vector<Extent> SeveralRuns(size_t number, uint32_t partition) const;

  const OrderSettings settings_;
  const uint64_t epoch_, samples_, window_, mean_bytes_;
  const Stretch first_;
  uint64_t reads_ = 0;
  uint64_t teams_ = 1;  // On each node.
  std::vector<SourceOrder> source_orders_;
  std::vector<Stream> streams_;
};

}  // namespace shardpack
