// Which of a split's samples a run packs.
#pragma once

#include <functional>
#include <vector>

#include "packer/job/sample_stream.h"

namespace shardpack {

// A set of positions in a split, stored as ascending runs.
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

// Reads and builds the selected samples, and passes them to `take` in order. `take` may post tasks to the
// workers; `drain` is called before the workers stop, and must wait for those tasks.
absl::Status ReadSelection(const InputSplit& split, const Selection& selection, int threads,
                           const SampleTaker& take,
                           const std::function<absl::Status()>& drain = absl::OkStatus);

// The position of the first sample whose order is at least `order`, or with `above` is greater than it.
uint64_t FindOrder(const InputSplit& split, uint64_t order, bool above);

// Stamps are summed to tell whether any file has changed since an earlier run. This is one sample's term.
uint64_t StampTerm(uint64_t position, uint64_t stamp);
// The result is meaningless once `stop` is requested.
uint64_t SumStamps(const InputSplit& split, const Selection& selection, const std::stop_token& stop);

}  // namespace shardpack
