#include "common/dataset/cache_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/manifest.h"
#include "common/storage/per_process.h"

namespace shardpack {
namespace {

namespace fs = std::filesystem;

constexpr double kLockPatienceSeconds = 2;
constexpr double kRecountSeconds = 10;
// Listing the folder is slow, so an eviction frees this share of it, up to a limit, beyond what is wanted.
constexpr uint64_t kEvictedShare = 8, kMaxEvictedBytes = 4 * kGiB;
constexpr int kWriteFlags = O_RDWR | O_CREAT | O_NOFOLLOW;

uint64_t DiskBytes(const struct stat& facts) { return facts.st_blocks * uint64_t{512}; }

uint64_t DiskBytes(const Descriptor& file) {
  struct stat facts {};
  return fstat(file.get(), &facts) == 0 ? DiskBytes(facts) : 0;
}

bool IsStillAt(const Descriptor& file, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino && opened.st_dev == named.st_dev;
}

uint64_t ReadUsed(const FileLock& ledger) {
  uint64_t used = 0;
  ledger.file().ReadAt(0, reinterpret_cast<char*>(&used), sizeof(used));
  return used;
}

void WriteUsed(const FileLock& ledger, uint64_t used) {
  ledger.file().WriteAt(0, {reinterpret_cast<const char*>(&used), sizeof(used)});
}

bool LockLease(const Descriptor& locks, uint64_t number, int16_t type) {
  struct flock byte = {
      .l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(number >> 2), .l_len = 1};
  return fcntl(locks.get(), F_OFD_SETLK, &byte) == 0;
}

// If a process holds the lease, adds the files that it lists to `in_use`. Otherwise removes the lease.
void ReadLease(const fs::path& path, const Descriptor& locks, std::set<std::string>& in_use) {
  const uint64_t number = HashFromHex(path.stem().string()).value_or(0);
  const Descriptor lease = Descriptor::Open(path, O_RDWR | O_NOFOLLOW);
  // Release 1.0 locks the lease's own file.
  if (lease && flock(lease.get(), LOCK_EX | LOCK_NB) == 0 && LockLease(locks, number, F_WRLCK)) {
    unlink(path.c_str());
    LockLease(locks, number, F_UNLCK);
    return;
  }
  std::istringstream names(ReadFile(path, kMaxManifestBytes).value_or(""));
  for (std::string name; names >> name;) in_use.insert(name);
}

}  // namespace

std::shared_ptr<CacheFolder> CacheFolder::Shared(const std::string& path, uint64_t capacity) {
  // A forked child gets its own, since it would otherwise share its parent's locks.
  return ShareInProcess(std::pair(path, capacity),
                        std::shared_ptr<CacheFolder>(new CacheFolder(path, capacity)));
}

absl::StatusOr<std::shared_ptr<CacheFolder::Files>> CacheFolder::Attach(const Log& log) {
  std::unique_lock lock(mutex_);
  if (files_ && IsStillAt(files_->ledger.file(), PathOf("ledger")) &&
      IsStillAt(files_->locks, PathOf("locks")))
    return files_;
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) return SystemError(error.value(), "make the cache folder", path_);
  Descriptor ledger = Descriptor::Open(PathOf("ledger"), kWriteFlags);
  Descriptor locks = ledger ? Descriptor::Open(PathOf("locks"), kWriteFlags) : Descriptor();
  if (!locks) return SystemError(errno, "write to the cache folder", path_);
  const std::shared_ptr<Files> files(new Files{FileLock(std::move(ledger)), std::move(locks)});
  const bool was_removed = std::exchange(files_, files) != nullptr;
  next_recount_ = 0;
  for (const auto& [number, held] : leases_) Announce(number, held.lease);
  lock.unlock();
  if (was_removed)
    log(absl::StrFormat("the cache %s was removed while in use (it is being filled again)",
                        Printable(path_)));
  return files;
}

absl::StatusOr<uint64_t> CacheFolder::Take(Lease lease, const Log& log) {
  RETURN_IF_ERROR(Attach(log).status());
  const uint64_t number = Hash(lease.names);
  const std::lock_guard lock(mutex_);
  Held& held = leases_[number];
  if (held.count == 0) {
    Announce(number, lease);
    leased_bytes_ += lease.bytes;
    held.lease = std::move(lease);
  }
  ++held.count;
  return number;
}

void CacheFolder::Announce(uint64_t number, const Lease& lease) const {
  // Another process may be removing an abandoned lease of the same number.
  for (int attempt = 0; attempt < 100 && !LockLease(files_->locks, number, F_RDLCK) && errno == EAGAIN;
       ++attempt)
    usleep(1000);
  Descriptor::Open(PathOf(HashToHex(number) + ".lease"), kWriteFlags).WriteAt(0, lease.names);
}

void CacheFolder::Release(uint64_t lease) {
  if (getpid() != owner_) return;
  const std::lock_guard lock(mutex_);
  const auto held = leases_.find(lease);
  if (--held->second.count > 0) return;
  LockLease(files_->locks, lease, F_UNLCK);
  leased_bytes_ -= held->second.lease.bytes;
  leases_.erase(held);
  next_recount_ = 0;
}

CacheFolder::Writer CacheFolder::StartWriting(uint64_t wanted, const Log& log) {
  Writer writer(*this, log);
  absl::StatusOr<std::shared_ptr<Files>> files = Attach(log);
  if (!files.ok()) {
    WarnOnce(kUnwritable, log, Message(files.status()) + " (reading goes on without it)");
    return writer;
  }
  writer.files_ = *std::move(files);
  writer.held_ = writer.files_->ledger.Acquire(kLockPatienceSeconds);
  if (!writer.held_) {
    WarnOnce(
        kLocked, log,
        absl::StrFormat("cannot lock the cache %s; look for a stopped job that uses it (nothing is added "
                        "to it meanwhile)",
                        Printable(path_)));
    return writer;
  }
  writer.room_ = MakeRoom(*writer.files_, wanted);
  if (writer.room_ < wanted && RoomOnDisk() < wanted) {
    WarnOnce(
        kDiskFull, log,
        absl::StrFormat("the disk of the cache %s is nearly full; free some space or use another disk (what "
                        "does not fit is read from the origin each time)",
                        Printable(path_)));
  }
  return writer;
}

void CacheFolder::Writer::Write(const std::string& name, uint64_t offset, std::string_view bytes,
                                uint64_t flags_offset, std::string_view flags) const {
  const Descriptor file = Descriptor::Open(folder_.PathOf(name), kWriteFlags);
  int error_number = errno;
  if (file) {
    const uint64_t used = ReadUsed(files_->ledger), before = DiskBytes(file);
    // Count the bytes before writing, so that a kill leaves the count too high, not the cache too large.
    WriteUsed(files_->ledger, used + bytes.size());
    error_number = file.WriteAt(offset, bytes) && file.WriteAt(flags_offset, flags) ? 0 : errno;
    WriteUsed(files_->ledger, used + std::max(DiskBytes(file), before) - before);
  }
  // The next write deals with a folder that has just been removed.
  if (error_number == 0 || error_number == ENOENT) return;
  folder_.WarnOnce(kUnwritable, log_,
                   Message(SystemError(error_number, "write to the cache", folder_.path_)) +
                       " (reading goes on without it)");
}

void CacheFolder::WarnOnce(Warning warning, const Log& log, const std::string& line) {
  if (!warned_[warning].exchange(true)) log(line);
}

uint64_t CacheFolder::MakeRoom(const Files& files, uint64_t wanted) {
  const uint64_t room = Room(ReadUsed(files.ledger));
  if (next_recount_ != 0 && (room >= wanted || Now() < next_recount_)) return room;
  const uint64_t used = RecountAndEvict(wanted);
  WriteUsed(files.ledger, used);
  // If eviction made enough room, it may run again at once. Otherwise wait before the next recount.
  next_recount_ = Now() + (Room(used) >= wanted ? 0 : kRecountSeconds);
  return Room(used);
}

// If the disk cannot be asked, writing will fail too, and say why.
uint64_t CacheFolder::RoomOnDisk() const {
  struct statvfs disk {};
  if (statvfs(path_.c_str(), &disk) != 0) return UINT64_MAX;
  // Leave some of the disk free, since checkpoints and logs often go there too.
  const uint64_t reserve = std::min<uint64_t>(disk.f_blocks * disk.f_frsize / 20, 10 * kGiB);
  const uint64_t free = disk.f_bavail * disk.f_frsize;
  return free - std::min(free, reserve);
}

uint64_t CacheFolder::Room(uint64_t used) const {
  return std::min(capacity_ - std::min(capacity_, used), RoomOnDisk());
}

uint64_t CacheFolder::RecountAndEvict(uint64_t wanted) {
  struct File {
    std::pair<int64_t, int64_t> last_use;
    std::string name;
    uint64_t bytes;
  };
  std::vector<File> files;
  std::set<std::string> in_use;
  uint64_t used = 0;
  // Opened again, so that the leases of this process count as held too.
  const Descriptor locks = Descriptor::Open(PathOf("locks"), kWriteFlags);
  std::error_code error;
  for (fs::directory_iterator entry(path_, error), end; !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.extension() == ".lease") ReadLease(path, locks, in_use);
    struct stat facts {};
    if (lstat(path.c_str(), &facts) != 0) continue;
    used += DiskBytes(facts);
    if (path.extension() == ".shard" || path.extension() == ".index") {
      files.push_back({{facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec}, path.filename(), DiskBytes(facts)});
    }
  }
  if (Room(used) >= wanted) return used;
  const uint64_t goal = wanted + std::min({used / kEvictedShare, kMaxEvictedBytes, leased_bytes_.load()});
  std::sort(files.begin(), files.end(), [](const File& a, const File& b) { return a.last_use < b.last_use; });
  for (const File& file : files) {
    if (in_use.contains(file.name) || unlink(PathOf(file.name).c_str()) != 0) continue;
    used -= file.bytes;
    if (Room(used) >= goal) break;
  }
  return used;
}

}  // namespace shardpack
