// Which of a split's samples a run packs.
#pragma once

#include <functional>
#include <vector>

#include "packer/input/input.h"

namespace shardpack {

// Ascending positions in a split, as runs.
class Selection {
 public:
  struct Run {
    uint64_t begin = 0, end = 0;
  };

  // Positions must follow those added before.
  void Add(uint64_t begin, uint64_t end);
  Selection Within(uint64_t begin, uint64_t end = UINT64_MAX) const;

  const std::vector<Run>& runs() const { return runs_; }
  uint64_t size() const { return size_; }

 private:
  std::vector<Run> runs_;
  uint64_t size_ = 0;
};

using SampleTaker =
    std::function<absl::Status(uint64_t position, SampleStream::Item item, WorkerPool& workers)>;

// Gives the selected samples to `take` in order. `drain` must wait for what `take` posted to the workers.
absl::Status ReadSelection(const InputSplit& split, const Selection& selection, int threads,
                           const SampleTaker& take,
                           const std::function<absl::Status()>& drain = absl::OkStatus);

// A sample's term in a sum that changes when any of the samples does.
uint64_t StampTerm(uint64_t position, uint64_t stamp);
// The sum means nothing after `stop`.
uint64_t SumStamps(const InputSplit& split, const Selection& selection, const std::stop_token& stop);

}  // namespace shardpack
