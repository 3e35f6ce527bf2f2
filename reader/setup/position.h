#pragma once

#include <memory>
#include <string>
#include <vector>

#include "reader/plan/schedule.h"
#include "reader/setup/setup.h"

namespace shardpack {

// How far a job has got through an epoch. It is the same on every rank.
class Position {
 public:
  static Position Start(const ReaderSetup& setup, uint64_t epoch);
  static absl::StatusOr<Position> Restore(const ReaderSetup& setup, std::string_view state);

  std::string Save() const { return SerializeState(state_); }
  void Advance() { ++state_.stretches.back().steps; }

  uint64_t epoch() const { return state_.epoch; }
  uint64_t step() const { return schedule_->earlier_steps() + stretch_step(); }
  uint64_t end_step() const { return schedule_->earlier_steps() + schedule_->steps(); }
  bool finished() const { return step() == end_step(); }

  // The stretch that this reader is in, and the steps that it has taken there.
  const Schedule& schedule() const { return *schedule_; }
  uint64_t stretch_step() const { return state_.stretches.back().steps; }

  EpochOrder Order(const ReaderSetup& setup) const;

 private:
  absl::Status Reschedule(shardread::Last last);

  SavedState state_;
  // An epoch that began before an append is finished without the new shards.
  std::shared_ptr<const Population> population_;
  std::shared_ptr<const Schedule> schedule_;
};

}  // namespace shardpack
