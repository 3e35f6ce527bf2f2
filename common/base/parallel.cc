#include "common/base/parallel.h"

#include <algorithm>
#include <mutex>
#include <thread>
#include <vector>

namespace shardpack {
namespace {

// Made ahead, and never destroyed, because threads may still be running while the process exits.
const absl::Status& out_of_memory = *new absl::Status(
    absl::ResourceExhaustedError("out of memory; use fewer threads, a smaller batch or a smaller window"));

}  // namespace

absl::Status ParallelFor(size_t count, int threads, const std::function<absl::Status(size_t)>& task) {
  std::mutex mutex;
  size_t next = 0, end = count;
  absl::Status failure;
  const auto work = [&] {
    for (std::unique_lock lock(mutex); next < end;) {
      const size_t number = next++;
      lock.unlock();
      absl::Status status = Guarded([&] { return task(number); });
      lock.lock();
      if (!status.ok() && number < end) {
        end = number;
        failure = std::move(status);
      }
    }
  };
  std::vector<std::jthread> helpers;
  for (size_t i = 1; i < std::min<size_t>(threads, count); ++i) helpers.emplace_back(work);
  work();
  helpers.clear();
  return failure;
}

absl::Status StatusOfException() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  } catch (const std::exception& exception) {
    return absl::InternalError(exception.what());
  }
}

}  // namespace shardpack
