#include "reader/plan/schedule.h"

#include <algorithm>

#include "reader/plan/shares.h"

namespace shardpack {

using shardread::Last;

const char* LastName(Last last) {
  return last == Last::kExact ? "exact" : last == Last::kDrop ? "drop" : "pad";
}

std::optional<Last> LastFromName(std::string_view name) {
  for (const Last last : {Last::kExact, Last::kDrop, Last::kPad}) {
    if (name == LastName(last)) return last;
  }
  return std::nullopt;
}

uint64_t CountSteps(uint64_t samples, uint64_t partitions, uint64_t batch_size, Last last) {
  return last == Last::kDrop ? samples / partitions / batch_size
                             : CeilDiv(CeilDiv(samples, partitions), batch_size);
}

std::vector<Segment> FirstSegments(uint64_t samples, uint32_t partitions) {
  std::vector<Segment> segments;
  for (uint32_t origin = 0; origin < std::min<uint64_t>(samples, partitions); ++origin)
    segments.push_back({origin, 0, DealtTo(samples, partitions, origin)});
  return segments;
}

absl::Status CheckStepsTaken(const Stretch& stretch, uint64_t steps) {
  if (stretch.steps <= steps) return absl::OkStatus();
  return Mismatch("the saved state counts %d steps where there were only %d", stretch.steps, steps);
}

absl::StatusOr<Schedule> Schedule::Make(uint64_t samples, std::span<const Stretch> stretches, Last last) {
  Schedule schedule;
  schedule.last_ = last;
  std::vector<Segment> segments = FirstSegments(samples, stretches.front().partitions);
  for (const Stretch& stretch : stretches) {
    schedule.Begin(std::exchange(segments, {}), stretch);
    RETURN_IF_ERROR(CheckStepsTaken(stretch, schedule.steps_));
    if (&stretch == &stretches.back()) break;
    // Pass on all undelivered samples, even those that Last::kDrop would skip. Only the last stretch drops.
    const uint64_t with_samples = std::min<uint64_t>(schedule.starts_.back(), stretch.partitions);
    for (uint32_t partition = 0; partition < with_samples; ++partition) {
      schedule.Slice(partition, schedule.Delivered(partition, stretch.steps),
                     DealtTo(schedule.starts_.back(), stretch.partitions, partition), segments);
    }
  }
  return schedule;
}

void Schedule::Begin(std::vector<Segment> segments, const Stretch& stretch) {
  stretch_ = stretch;
  segments_ = std::move(segments);
  starts_.assign(1, 0);
  for (const Segment& segment : segments_) starts_.push_back(starts_.back() + segment.end - segment.begin);
  steps_ = CountSteps(starts_.back(), stretch.partitions, stretch.batch_size, last_);
}

uint64_t Schedule::Delivered(uint32_t partition, uint64_t steps) const {
  const uint64_t share = DealtTo(starts_.back(), stretch_.partitions, partition), batch = stretch_.batch_size;
  if (last_ == Last::kExact && steps > 0 && steps + 1 == steps_) {
    // The last two batches share evenly, so that no rank ends on a tiny or empty one.
    const uint64_t before = (steps - 1) * batch;
    return before + CeilDiv<uint64_t>(share - before, 2);
  }
  return std::min(share, steps * batch);
}

std::vector<Segment> Schedule::Remaining(uint32_t partition, uint64_t steps) const {
  std::vector<Segment> segments;
  Slice(partition, Delivered(partition, steps), Delivered(partition, steps_), segments);
  return segments;
}

void Schedule::Slice(uint32_t partition, uint64_t begin, uint64_t end, std::vector<Segment>& out) const {
  const uint64_t share_start = DealtBefore(starts_.back(), stretch_.partitions, partition);
  begin += share_start;
  end += share_start;
  for (size_t i = std::upper_bound(starts_.begin(), starts_.end(), begin) - starts_.begin() - 1; begin < end;
       ++i) {
    const uint64_t stop = std::min(end, starts_[i + 1]);
    const Segment& segment = segments_[i];
    out.push_back({segment.origin, segment.begin + begin - starts_[i], segment.begin + stop - starts_[i]});
    begin = stop;
  }
}

std::vector<Draw> SegmentCursor::NextWindow() {
  if (current_ == segments_.size()) return {};
  Segment& segment = segments_[current_];
  if (!origin_) origin_.emplace(order_, segment.origin);
  std::vector<Draw> draws = origin_->Window(segment.begin, segment.end);
  segment.begin += draws.size();
  if (segment.begin == segment.end) {
    ++current_;
    origin_.reset();
  }
  return draws;
}

}  // namespace shardpack
