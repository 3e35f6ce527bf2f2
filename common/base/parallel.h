#pragma once

#include <cstddef>
#include <functional>

#include "common/base/status.h"

namespace shardpack {

// Runs task(0) to task(count - 1) on up to `threads` threads, and stops early at a failure.
// Returns the failure with the lowest number.
absl::Status ParallelFor(size_t count, int threads, const std::function<absl::Status(size_t)>& task);

// Turns the exception being caught into a status. It reports running out of memory without allocating.
absl::Status StatusOfException() noexcept;

// Runs `task`, turning an exception, such as running out of memory, into a status.
template <typename Task>
absl::Status Guarded(const Task& task) {
  try {
    return task();
  } catch (const std::exception&) {
    return StatusOfException();
  }
}

}  // namespace shardpack
