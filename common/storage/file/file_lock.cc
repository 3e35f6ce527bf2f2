#include "common/storage/file/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "common/base/units.h"

namespace shardpack {
namespace {

// A holder shows when it took the lock, by a shared lock on that byte beyond this offset.
constexpr off_t kFirstStamp = off_t{1} << 61;

void SetStamp(const Descriptor& file, int16_t type) {
  const off_t at = type == F_UNLCK ? 0 : static_cast<off_t>(Now() * 1e6);
  struct flock stamp = {
      .l_type = type, .l_whence = SEEK_SET, .l_start = kFirstStamp + at, .l_len = type != F_UNLCK};
  fcntl(file.get(), F_OFD_SETLK, &stamp);
}

// 0 if no other process shows one.
off_t ReadStamp(const Descriptor& file) {
  struct flock stamp = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = kFirstStamp};
  return fcntl(file.get(), F_OFD_GETLK, &stamp) == 0 && stamp.l_type != F_UNLCK ? stamp.l_start : 0;
}

}  // namespace

FileLock::Held FileLock::Acquire(double patience_seconds) {
  double start = Now();
  off_t holder = 0;
  std::unique_lock among_threads(threads_, std::defer_lock);
  // Polling, because flock cannot wait with a deadline.
  while (true) {
    // One thread asks for the whole process, so that more threads do not win it more turns.
    const bool asks = among_threads || among_threads.try_lock();
    if (asks && Now() >= last_release_ + courtesy_seconds_) {
      if (flock(file_.get(), LOCK_EX | LOCK_NB) == 0) {
        SetStamp(file_, F_RDLCK);
        holder_is_stuck_ = false;
        among_threads.release();
        return Held(this);
      }
      if (errno != EWOULDBLOCK && errno != EINTR) return nullptr;
    }
    // Among many ranks one can lose the race for a long time, while nobody is stuck.
    if (const off_t stamp = ReadStamp(file_); stamp != 0 && std::exchange(holder, stamp) != stamp) {
      start = Now();
      if (last_holder_.exchange(stamp) != stamp) holder_is_stuck_ = false;
    }
    if (holder_is_stuck_ || Now() > std::max<double>(start, last_release_) + patience_seconds) {
      holder_is_stuck_ = true;
      return nullptr;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void FileLock::Release::operator()(FileLock* lock) const {
  SetStamp(lock->file_, F_UNLCK);
  flock(lock->file_.get(), LOCK_UN);
  lock->last_release_ = Now();
  lock->threads_.unlock();
}

}  // namespace shardpack
