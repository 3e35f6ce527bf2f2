#include "common/storage/file/device_queue.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "common/base/hash.h"
#include "common/base/units.h"
#include "common/storage/per_process.h"

namespace shardpack {
namespace {

constexpr uint64_t kAdviceBytes = kMiB, kDefaultReadAheadBytes = 128 * kKiB;
// Faster than this is flash or memory, where turns would only hold ranks back.
constexpr double kFastBytesPerSecond = 500e6;
constexpr double kTurnPatienceSeconds = 4, kCourtesySeconds = 0.005, kDrainSeconds = 1;

// The kernel clips one WILLNEED to the device's read-ahead size, without saying so. So each MiB is asked for
// whole, which gives large requests where they are allowed, and then in steps that fill in whatever was
// clipped.
void Advise(const Descriptor& file, uint64_t offset, uint64_t size) {
  const uint64_t start = offset - offset % getpagesize(), end = offset + size;
  for (uint64_t at = start; at < end; at += kDefaultReadAheadBytes) {
    const uint64_t step = (at - start) % kAdviceBytes == 0 ? kAdviceBytes : kDefaultReadAheadBytes;
    posix_fadvise(file.get(), at, std::min(step, end - at), POSIX_FADV_WILLNEED);
  }
}

// Cluster file systems, such as CephFS and GFS2, would make all machines share one turn.
bool LocksFoldersLocally(const Descriptor& folder) {
  constexpr std::array<uint32_t, 16> kTypes = {
      0xEF53,      // ext2 to ext4
      0x58465342,  // XFS
      0x9123683E,  // Btrfs
      0x2FC12FC1,  // ZFS
      0xF2F52010,  // F2FS
      0x794C7630,  // overlayfs
      0x73717368,  // SquashFS
      0x01021994,  // tmpfs
      0x4D44,      // FAT
      0x2011BAB0,  // exFAT
      0x7366746E,  // NTFS
      0x6969,      // NFS
      0xFF534D42,  // CIFS
      0xFE534D42,  // SMB2
      0x01021997,  // 9P
      0x65735546,  // FUSE
  };
  struct statfs facts {};
  return fstatfs(folder.get(), &facts) == 0 &&
         std::find(kTypes.begin(), kTypes.end(), static_cast<uint32_t>(facts.f_type)) != kTypes.end();
}

// Opens the root of the folder's file system, so that ranks share one lock whichever dataset they read. A
// lock on a folder leaves no file behind.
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

// All the datasets on a mount share its lock. Null if no turns are taken there.
std::shared_ptr<FileLock> LockOfMount(const std::string& folder) {
  Descriptor root = OpenMountRoot(folder);
  struct stat facts {};
  if (!root || !LocksFoldersLocally(root) || fstat(root.get(), &facts) != 0) return nullptr;
  return ShareInProcess(std::pair(facts.st_dev, facts.st_ino),
                        std::make_shared<FileLock>(std::move(root), kCourtesySeconds));
}

// A rank marks a read in progress by a shared lock on one byte of the mount's root. A hash of the file's name
// picks the range that the byte lies in.
constexpr off_t kMarksPerFile = 1 << 16;
constinit std::atomic<uint16_t> next_mark = 0;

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

FileLock* DeviceQueue::Turns() {
  // Take no turns if WILLNEED blocks until the data is read: the machine would have one request in flight.
  if (synchronous_in_a_row_ >= 3 || seconds_per_byte_ < 1 / kFastBytesPerSecond) return nullptr;
  std::call_once(lock_opened_, [&] { lock_ = LockOfMount(folder_); });
  return lock_.get();
}

FileLock::Held DeviceQueue::WaitUntilUnread(const std::string& path, uint64_t size) {
  FileLock* const turns = Turns();
  const auto is_being_read = [&] {
    struct flock others = Marks(path, F_WRLCK, 0, kMarksPerFile);
    return fcntl(turns->file().get(), F_OFD_GETLK, &others) == 0 && others.l_type != F_UNLCK;
  };
  // A small read, as of an index, does not queue for a turn unless it would do harm.
  if (turns == nullptr || (size <= kAdviceBytes && !is_being_read())) return nullptr;
  FileLock::Held turn = turns->Acquire(kTurnPatienceSeconds);
  for (const double deadline = Now() + kDrainSeconds; turn && Now() < deadline && is_being_read();)
    usleep(1000);
  return turn;
}

int64_t DeviceQueue::Read(const std::string& path, const Descriptor& file, uint64_t offset, char* out,
                          uint64_t size) {
  if (size <= kAdviceBytes) {
    if (size > kDefaultReadAheadBytes) Advise(file, offset, size);
    return file.ReadAt(offset, out, size);
  }

  FileLock* const turns = Turns();
  FileLock::Held turn = turns != nullptr ? turns->Acquire(kTurnPatienceSeconds) : nullptr;
  const int root = turn ? turn->file().get() : -1;
  struct flock mark = Marks(path, F_RDLCK, next_mark++, 1);
  if (root >= 0) fcntl(root, F_OFD_SETLK, &mark);
  const double start = Now();
  const int64_t blocked_before = TimesBlocked();
  Advise(file, offset, size);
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
