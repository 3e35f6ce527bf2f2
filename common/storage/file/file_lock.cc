#include "common/storage/file/file_lock.h"

#include <sys/file.h>

#include <algorithm>
#include <thread>

#include "common/base/units.h"

namespace shardpack {

FileLock::Held FileLock::Acquire(double patience_seconds) {
  const double start = Now();
  std::unique_lock among_threads(threads_, std::defer_lock);
  // Polling, because flock cannot wait with a deadline.
  while (true) {
    // One thread asks for the whole process, so that more threads do not win it more turns.
    const bool asks = among_threads || among_threads.try_lock();
    if (asks && Now() >= last_release_ + courtesy_seconds_) {
      if (flock(file_.get(), LOCK_EX | LOCK_NB) == 0) {
        holder_is_stuck_ = false;
        among_threads.release();
        return Held(this);
      }
      if (errno != EWOULDBLOCK && errno != EINTR) return nullptr;
    }
    if (holder_is_stuck_ || Now() > std::max<double>(start, last_release_) + patience_seconds) {
      holder_is_stuck_ = true;
      return nullptr;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void FileLock::Release::operator()(FileLock* lock) const {
  flock(lock->file_.get(), LOCK_UN);
  lock->last_release_ = Now();
  lock->threads_.unlock();
}

}  // namespace shardpack
