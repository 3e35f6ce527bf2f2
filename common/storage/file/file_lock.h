#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "common/base/descriptor.h"

namespace shardpack {

// An advisory lock among threads and processes, with a bounded wait. The kernel frees it when its holder
// dies. After one wait times out, later calls give up at once, until the stuck holder lets go.
class FileLock {
 public:
  // After letting go, this process stands back for `courtesy_seconds`, so that others get their turn.
  explicit FileLock(Descriptor file, double courtesy_seconds = 0)
      : file_(std::move(file)), courtesy_seconds_(courtesy_seconds) {}

  struct Release {
    void operator()(FileLock* lock) const;
  };
  using Held = std::unique_ptr<FileLock, Release>;

  // Null if one holder kept the lock for that long.
  Held Acquire(double patience_seconds);

  const Descriptor& file() const { return file_; }

 private:
  const Descriptor file_;
  const double courtesy_seconds_;
  std::atomic<double> last_release_ = 0;
  std::mutex threads_;  // flock does not keep out threads that share the descriptor.
  std::atomic<int64_t> last_holder_ = 0;
  std::atomic<bool> holder_is_stuck_ = false;
};

}  // namespace shardpack
