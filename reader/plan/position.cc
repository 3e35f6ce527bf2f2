#include "reader/plan/position.h"

namespace shardpack {

Position::Position(const PlanSpec& spec, SavedState state)
    : state_(std::move(state)), population_(spec.population), order_(spec.order) {
  order_.nodes = state_.nodes;
  order_.version = state_.order;
}

Position Position::Start(const PlanSpec& spec, uint64_t epoch) {
  Position position(spec, {.datasets = spec.datasets,
                           .seed = spec.order.seed,
                           .shuffle = spec.order.shuffle,
                           .last = LastName(spec.last),
                           .sampling = spec.sampling_hash,
                           .epoch = epoch,
                           .nodes = spec.order.nodes,
                           .stretches = {spec.stretch},
                           .order = spec.order.version,
                           .sources = spec.sources,
                           .samples = EpochSamples(*spec.population)});
  position.Reschedule(spec).IgnoreError();  // It cannot fail before a step has been taken.
  return position;
}

Position Position::End(const PlanSpec& spec, uint64_t epoch) {
  Position position = Start(spec, epoch);
  position.state_.stretches.back().steps = position.end_step();
  return position;
}

absl::StatusOr<Position> Position::Resume(const PlanSpec& spec, SavedState state) {
  Position position(spec, std::move(state));
  std::vector<Stretch>& stretches = position.state_.stretches;
  // Drop a stretch in which no step was taken, since it does not affect the order.
  if (stretches.back().steps == 0) stretches.pop_back();
  RETURN_IF_ERROR(position.Reschedule(spec));
  const bool same_layout = stretches.back().partitions == spec.stretch.partitions &&
                           stretches.back().batch_size == spec.stretch.batch_size;
  if (same_layout || position.finished()) return position;
  stretches.push_back(spec.stretch);
  RETURN_IF_ERROR(position.Reschedule(spec));
  return position;
}

absl::Status Position::Reschedule(const PlanSpec& spec) {
  const std::span<const Stretch> stretches = state_.stretches;
  if (spec.buckets) {
    ASSIGN_OR_RETURN(BucketSchedule schedule, BucketSchedule::Make(*population_, order_, state_.epoch,
                                                                   spec.buckets, stretches, spec.last));
    buckets_ = std::make_shared<const BucketSchedule>(std::move(schedule));
  } else {
    ASSIGN_OR_RETURN(Schedule schedule, Schedule::Make(EpochSamples(*population_), stretches, spec.last));
    schedule_ = std::make_shared<const Schedule>(std::move(schedule));
  }
  stretch_steps_ = buckets_ ? buckets_->steps() : schedule_->steps();
  earlier_steps_ = 0;
  for (const Stretch& stretch : stretches.first(stretches.size() - 1)) earlier_steps_ += stretch.steps;
  if (buckets_) state_.steps = stretch_steps_;
  return absl::OkStatus();
}

}  // namespace shardpack
