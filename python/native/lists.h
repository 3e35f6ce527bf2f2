// Hands Python the list outputs of batches that it has not taken yet, so that it can tokenise ahead.
#pragma once

#include <nanobind/nanobind.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>

#include "reader/api/access.h"

namespace shardpack::python {

// Safe for many threads.
class UpcomingLists {
 public:
  using Step = std::pair<uint64_t, uint64_t>;  // The epoch, and the step within it.

  void Add(const BatchData& batch);
  // Waits up to `seconds`. It also drops the steps that can no longer come.
  std::optional<std::vector<OutputData>> Take(Step step, double seconds);

 private:
  std::mutex mutex_;
  std::condition_variable added_;
  std::map<Step, std::vector<OutputData>> steps_;
};

void BindLists(nanobind::module_& module);

}  // namespace shardpack::python
