#include "common/storage/file_lock.h"

#include <sys/file.h>

#include <thread>

#include "common/base/units.h"

namespace shardpack {

FileLock::Held FileLock::Acquire(double patience_seconds) {
  const double deadline = Now() + patience_seconds;
  // Polling, because flock cannot wait with a deadline.
  while (true) {
    if (std::unique_lock among_threads(threads_, std::try_to_lock); among_threads) {
      if (flock(file_.get(), LOCK_EX | LOCK_NB) == 0) {
        holder_is_stuck_ = false;
        among_threads.release();
        return Held(this);
      }
      if (errno != EWOULDBLOCK && errno != EINTR) return nullptr;
    }
    if (holder_is_stuck_ || Now() > deadline) {
      holder_is_stuck_ = true;
      return nullptr;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void FileLock::Release::operator()(FileLock* lock) const {
  flock(lock->file_.get(), LOCK_UN);
  lock->threads_.unlock();
}

}  // namespace shardpack
