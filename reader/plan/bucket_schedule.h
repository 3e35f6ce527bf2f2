// Regroups an epoch's order into batches of one bucket each (docs/reference/bucket-order.md).
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "reader/plan/bucket_quota.h"
#include "reader/plan/bucket_table.h"
#include "reader/plan/schedule.h"

namespace shardpack {

// The start of the last of an epoch's stretches.
class BucketSchedule {
 public:
  // It goes through the earlier stretches' steps. Fails if a stretch claims more steps than it had.
  static absl::StatusOr<BucketSchedule> Make(const Population& population, const OrderSettings& settings,
                                             uint64_t epoch, std::shared_ptr<const BucketTable> table,
                                             std::span<const Stretch> stretches, shardread::Last last);

  uint64_t steps() const { return quota_.steps(); }  // Of this stretch, from its start.
  const std::shared_ptr<const EpochOrder>& order() const { return order_; }
  const BucketTable& table() const { return *table_; }
  const std::vector<uint64_t>& counts() const { return counts_; }  // By bucket.

 private:
  friend class BucketCursor;

  // Draws that a partition takes in: a part of the epoch's order, or a list that an earlier stretch left.
  struct Supply {
    uint64_t size() const { return left.size() + segment.end - segment.begin; }

    Segment segment;
    std::vector<Draw> left;
  };

  void CountBuckets(const Population& population);
  void Begin(const std::vector<Supply>& supplies, const Stretch& stretch, shardread::Last last);
  enum class Use : uint64_t { kQuota, kSteps, kHandOver };
  Random RandomFor(Use use, uint64_t number) const;

  OrderSettings settings_;
  uint64_t epoch_ = 0, stretch_number_ = 0;
  std::shared_ptr<const EpochOrder> order_;
  std::shared_ptr<const BucketTable> table_;
  Stretch stretch_;
  std::vector<uint64_t> counts_;
  BucketQuota quota_;
  std::vector<std::deque<Supply>> supplies_;  // By partition.
};

// Goes through a stretch for all partitions at once, a round at a time.
class BucketCursor {
 public:
  struct Batch {
    uint32_t bucket = 0;
    std::vector<Draw> draws;
  };
  using Step = std::vector<Batch>;  // One for each partition.

  // `schedule` must outlive this.
  explicit BucketCursor(const BucketSchedule& schedule);

  bool finished() const { return finished_; }
  // Takes in about a window of each partition, and gives the steps that this completes, if any.
  std::vector<Step> NextRound();
  // What a partition has taken in, and no step has had yet.
  std::vector<Draw> Waiting(uint32_t partition) const;

 private:
  friend BucketSchedule;

  struct Partition {
    bool has_more() const { return rest.begin < rest.end || !supplies.empty(); }

    std::deque<BucketSchedule::Supply> supplies;
    std::optional<SegmentCursor> origin;  // Of the supply that was begun, of which `rest` is left.
    Segment rest;
    std::vector<Draw> window;               // What no round has taken of the latest one.
    std::vector<std::vector<Draw>> queues;  // By bucket.
  };

  void OpenWindow(Partition& partition) const;
  void TakeIn();
  std::vector<BucketQuota::Step> ChooseSteps();
  void Balance(uint32_t bucket, std::span<const uint64_t> wanted);
  // Goes through `steps`, and gives all that is then undelivered.
  std::vector<BucketSchedule::Supply> HandOver(uint64_t steps, std::vector<uint64_t>& counts);

  const BucketSchedule& schedule_;
  std::vector<Partition> partitions_;
  std::vector<uint64_t> full_steps_;  // That are still due, by bucket.
  uint64_t round_ = 0;
  bool finished_ = false;
};

}  // namespace shardpack
