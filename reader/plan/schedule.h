// How an epoch's order is cut into equal steps, also after the partitions or the batch size change.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/base/status.h"
#include "common/format/state.h"
#include "reader/plan/partition_order.h"
#include "shardread/last.h"

namespace shardpack {

const char* LastName(shardread::Last last);
std::optional<shardread::Last> LastFromName(std::string_view name);

// How many steps `partitions` partitions take to deliver `samples` samples between them.
uint64_t CountSteps(uint64_t samples, uint64_t partitions, uint64_t batch_size, shardread::Last last);

// Positions `begin` up to `end` in the order of `origin`, a partition of the epoch's first stretch.
struct Segment {
  uint32_t origin = 0;
  uint64_t begin = 0, end = 0;
};

// The whole orders of the partitions that have any samples.
std::vector<Segment> FirstSegments(uint64_t samples, uint32_t partitions);

// Fails if a stretch claims more steps than it had.
absl::Status CheckStepsTaken(const Stretch& stretch, uint64_t steps);

// The last of an epoch's stretches: what each of its partitions delivers, and when.
class Schedule {
 public:
  static absl::StatusOr<Schedule> Make(uint64_t samples, std::span<const Stretch> stretches,
                                       shardread::Last last);

  uint64_t steps() const { return steps_; }  // Of this stretch, from its start.

  // How many samples a partition has delivered after its first `steps`.
  uint64_t Delivered(uint32_t partition, uint64_t steps) const;

  // What a partition has still to deliver after its first `steps`.
  std::vector<Segment> Remaining(uint32_t partition, uint64_t steps) const;

 private:
  void Begin(std::vector<Segment> segments, const Stretch& stretch);
  // Appends positions `begin` up to `end` of the partition's share to `out`.
  void Slice(uint32_t partition, uint64_t begin, uint64_t end, std::vector<Segment>& out) const;

  shardread::Last last_ = shardread::Last::kExact;
  Stretch stretch_;
  std::vector<Segment> segments_;  // Laid end to end, and cut into one share for each partition.
  std::vector<uint64_t> starts_;   // One more than there are segments.
  uint64_t steps_ = 0;
};

// Gives the draws of a list of segments, a window at a time.
class SegmentCursor {
 public:
  // `order` must outlive this.
  SegmentCursor(const EpochOrder& order, std::vector<Segment> segments)
      : order_(order), segments_(std::move(segments)) {}

  // Empty at the end.
  std::vector<Draw> NextWindow();

 private:
  const EpochOrder& order_;
  std::vector<Segment> segments_;
  size_t current_ = 0;
  std::optional<PartitionOrder> origin_;
};

}  // namespace shardpack
