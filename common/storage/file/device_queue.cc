#include "common/storage/file/device_queue.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/base/hash.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

// The kernel clips one WILLNEED to the device's read-ahead size.
constexpr uint64_t kAdviceBytes = kMiB;
// Faster than this is flash or memory, where turns would only hold ranks back.
constexpr double kFastBytesPerSecond = 500e6;
constexpr double kTurnPatienceSeconds = 4, kCourtesySeconds = 0.005, kDrainSeconds = 1;

// Opens the root of the folder's file system, so that ranks share one lock whichever dataset they read. Locks
// on folders stay within one machine, even on NFS, and leave no file behind.
Descriptor OpenMountRoot(const std::string& folder) {
  std::error_code error;
  Descriptor root;
  struct stat here {};
  struct stat above {};
  std::filesystem::path path = std::filesystem::canonical(folder, error);
  if (error || stat(path.c_str(), &here) != 0) return root;
  for (; stat(path.c_str(), &above) == 0 && above.st_dev == here.st_dev; path = path.parent_path()) {
    if (Descriptor opened = Descriptor::Open(path, O_RDONLY | O_DIRECTORY)) root = std::move(opened);
    if (path == path.root_path()) break;
  }
  return root;
}

// A rank marks a read in progress by a shared lock on one byte of the mount's root. A hash of the file's name
// picks the range that the byte lies in.
constexpr off_t kMarksPerFile = 1 << 16;

struct flock Marks(const std::string& path, int16_t type, off_t first, off_t count) {
  const off_t range = static_cast<off_t>(Hash(std::filesystem::path(path).filename().string()) >> 20);
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = range * kMarksPerFile + first, .l_len = count};
}

int64_t TimesBlocked() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

}  // namespace

void DeviceQueue::Adopt(const Descriptor& file) { posix_fadvise(file.get(), 0, 0, POSIX_FADV_RANDOM); }

FileLock::Held DeviceQueue::TakeTurn() {
  // Take no turns if WILLNEED blocks until the data is read: the machine would have one request in flight.
  if (synchronous_in_a_row_ >= 3 || seconds_per_byte_ < 1 / kFastBytesPerSecond) return nullptr;
  std::call_once(lock_opened_,
                 [&] { lock_ = std::make_unique<FileLock>(OpenMountRoot(folder_), kCourtesySeconds); });
  return lock_->Acquire(kTurnPatienceSeconds);
}

FileLock::Held DeviceQueue::WaitUntilUnread(const std::string& path, uint64_t size) {
  FileLock::Held turn = size > kAdviceBytes ? TakeTurn() : nullptr;
  for (const double deadline = Now() + kDrainSeconds; turn && Now() < deadline; usleep(1000)) {
    struct flock others = Marks(path, F_WRLCK, 0, kMarksPerFile);
    if (fcntl(turn->file().get(), F_OFD_GETLK, &others) != 0 || others.l_type == F_UNLCK) break;
  }
  return turn;
}

int64_t DeviceQueue::Read(const std::string& path, const Descriptor& file, uint64_t offset, char* out,
                          uint64_t size) {
  if (size <= kAdviceBytes) return file.ReadAt(offset, out, size);

  FileLock::Held turn = TakeTurn();
  const int root = turn ? turn->file().get() : -1;
  struct flock mark = Marks(path, F_RDLCK, next_mark_++, 1);
  if (root >= 0) fcntl(root, F_OFD_SETLK, &mark);
  const double start = Now();
  const int64_t blocked_before = TimesBlocked();
  for (uint64_t done = 0; done < size; done += kAdviceBytes) {
    posix_fadvise(file.get(), offset + done, std::min(kAdviceBytes, size - done), POSIX_FADV_WILLNEED);
  }
  const int64_t blocked_after_queueing = TimesBlocked();
  turn.reset();

  const int64_t got = file.ReadAt(offset, out, size);
  const int error_number = errno;
  mark.l_type = F_UNLCK;
  if (root >= 0) fcntl(root, F_OFD_SETLK, &mark);
  errno = error_number;
  if (got < 0) return got;
  if (TimesBlocked() > blocked_after_queueing) {
    synchronous_in_a_row_ = 0;
  } else if (blocked_after_queueing > blocked_before && synchronous_in_a_row_ < 3) {
    ++synchronous_in_a_row_;
  }
  seconds_per_byte_ = (seconds_per_byte_ + (Now() - start) / size) / 2;
  return got;
}

}  // namespace shardpack
