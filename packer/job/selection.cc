#include "packer/job/selection.h"

#include <algorithm>
#include <atomic>

#include "absl/cleanup/cleanup.h"
#include "common/base/hash.h"
#include "common/base/parallel.h"

namespace shardpack {
namespace {

// On a network mount each stamp is a round trip.
constexpr int kStampsAtOnce = 32;

}  // namespace

void Selection::Add(uint64_t begin, uint64_t end) {
  if (begin >= end) return;
  size_ += end - begin;
  if (runs_.empty() || runs_.back().end != begin) runs_.push_back({begin, begin});
  runs_.back().end = end;
}

Selection Selection::Within(uint64_t begin, uint64_t end) const {
  Selection within;
  auto run =
      std::partition_point(runs_.begin(), runs_.end(), [&](const Run& run) { return run.end <= begin; });
  for (; run != runs_.end() && run->begin < end; ++run)
    within.Add(std::max(begin, run->begin), std::min(end, run->end));
  return within;
}

absl::Status ReadSelection(const InputSplit& split, const Selection& selection, int threads,
                           const SampleTaker& take, const std::function<absl::Status()>& drain) {
  // Reading through a short gap is quicker than letting the threads run dry.
  const uint64_t max_gap = uint64_t{4} * threads;
  const std::vector<Selection::Run>& runs = selection.runs();
  for (size_t first = 0, last = 0; first < runs.size(); first = ++last) {
    while (last + 1 < runs.size() && runs[last + 1].begin - runs[last].end <= max_gap) ++last;
    WorkerPool workers(threads, "shardpack-work");
    SampleStream stream(split, runs[first].begin, runs[last].end, workers, threads);
    const absl::Cleanup stop_workers = [&] { workers.Stop(); };
    size_t run = first;
    for (uint64_t position = runs[first].begin; position < runs[last].end; ++position) {
      SampleStream::Item item = stream.Next();
      if (position == runs[run].end) ++run;
      if (position >= runs[run].begin) RETURN_IF_ERROR(take(position, std::move(item), workers));
    }
    RETURN_IF_ERROR(drain());
  }
  return absl::OkStatus();
}

uint64_t FindOrder(const InputSplit& split, uint64_t order, bool above) {
  uint64_t low = 0;
  for (uint64_t high = split.size(); low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    if (above ? split.order(middle) > order : split.order(middle) >= order) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

uint64_t StampTerm(uint64_t position, uint64_t stamp) {
  return Hash({reinterpret_cast<const char*>(&stamp), sizeof(stamp)}, position);
}

uint64_t SumStamps(const InputSplit& split, const Selection& selection, const std::stop_token& stop) {
  std::vector<uint64_t> positions;
  positions.reserve(selection.size());
  for (const Selection::Run& run : selection.runs()) {
    for (uint64_t position = run.begin; position < run.end; ++position) positions.push_back(position);
  }
  std::atomic<uint64_t> sum = 0;
  // A file that has gone makes the sum differ, and reading it then reports the cause.
  ParallelFor(positions.size(), std::min<size_t>(kStampsAtOnce, positions.size() / 16 + 1), [&](size_t i) {
    sum += StampTerm(positions[i], split.Examine(positions[i]).value_or(InputSplit::Facts()).stamp);
    return CheckNotStopped(stop);
  }).IgnoreError();
  return sum;
}

}  // namespace shardpack
