#pragma once

#include <memory>
#include <string>
#include <vector>

#include "reader/plan/bucket_schedule.h"

namespace shardpack {

// Everything that decides which samples a rank gets at each step.
struct PlanSpec {
  std::shared_ptr<const Population> population;
  OrderSettings order;
  shardread::Last last = shardread::Last::kExact;
  Stretch stretch;  // The partitions and batch size. Its `steps` is 0.
  uint32_t first_partition = 0, own_partitions = 1;
  std::shared_ptr<const BucketTable> buckets;  // Null if a batch may hold any samples.

  // A saved state holds these, so that a reader of other data can refuse it.
  std::vector<DatasetIdentity> datasets;
  std::vector<SourceIdentity> sources;
  uint64_t sampling_hash = 0;

  int batch_size() const { return stretch.batch_size * own_partitions; }
};

// How far a job has got through an epoch. It is the same on every rank.
class Position {
 public:
  static Position Start(const PlanSpec& spec, uint64_t epoch);
  static Position End(const PlanSpec& spec, uint64_t epoch);
  // Goes on from a state that fits `spec`, which may have another number of ranks or batch size.
  static absl::StatusOr<Position> Resume(const PlanSpec& spec, SavedState state);

  std::string Save() const { return SerializeState(state_); }
  void Advance() { ++state_.stretches.back().steps; }

  uint64_t seed() const { return state_.seed; }
  uint64_t epoch() const { return state_.epoch; }
  uint64_t step() const { return earlier_steps_ + stretch_step(); }
  uint64_t end_step() const { return earlier_steps_ + stretch_steps_; }
  bool finished() const { return step() == end_step(); }

  // The stretch that this reader is in, and the steps that it has taken there. `buckets` is null without
  // buckets, and `schedule` may be called only then.
  const Schedule& schedule() const { return *schedule_; }
  const BucketSchedule* buckets() const { return buckets_.get(); }
  uint64_t stretch_step() const { return state_.stretches.back().steps; }

  EpochOrder Order() const { return {*population_, order_, state_.epoch, state_.stretches.front()}; }

 private:
  Position(const PlanSpec& spec, SavedState state);
  absl::Status Reschedule(const PlanSpec& spec);

  SavedState state_;
  // These two stay as they were when the epoch began, even if the dataset, job or order has changed.
  std::shared_ptr<const Population> population_;
  OrderSettings order_;
  std::shared_ptr<const Schedule> schedule_;
  std::shared_ptr<const BucketSchedule> buckets_;
  uint64_t earlier_steps_ = 0, stretch_steps_ = 0;
};

}  // namespace shardpack
