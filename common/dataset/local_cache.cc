#include "common/dataset/local_cache.h"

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
#include "common/format/chunks.h"

namespace shardpack {
namespace {

namespace fs = std::filesystem;

constexpr double kLockPatienceSeconds = 2;
constexpr double kRecountSeconds = 10;
// Allows for the disk rounding up to whole blocks, at both ends of the data and of the flags.
constexpr uint64_t kRoundingBytes = 16 * kKiB;
constexpr int kWriteFlags = O_RDWR | O_CREAT | O_NOFOLLOW;

std::string ShardFile(const ShardInfo& shard) { return HashToHex(shard.hash) + ".shard"; }
std::string IndexFile(const ShardInfo& shard) { return HashToHex(shard.index_hash) + ".index"; }

uint64_t DiskBytes(const struct stat& facts) { return facts.st_blocks * uint64_t{512}; }

uint64_t DiskBytes(const Descriptor& file) {
  struct stat facts {};
  return fstat(file.get(), &facts) == 0 ? DiskBytes(facts) : 0;
}

// If a process holds the lease, adds the files that it lists to `in_use`. Otherwise removes the lease.
void ReadLease(const std::string& path, std::set<std::string>& in_use) {
  const Descriptor lease = Descriptor::Open(path, O_RDWR | O_NOFOLLOW);
  if (lease && flock(lease.get(), LOCK_EX | LOCK_NB) == 0) {
    unlink(path.c_str());
    return;
  }
  std::istringstream names(ReadFile(path, kMaxManifestBytes).value_or(""));
  for (std::string name; names >> name;) in_use.insert(name);
}

Descriptor TakeLease(const std::string& folder, const Manifest& manifest) {
  std::string names;
  for (const ShardInfo& shard : manifest.shards) {
    names += ShardFile(shard) + "\n" + IndexFile(shard) + "\n" +
             ShardFile(LocalCache::SeekFile(shard, 0, 0)) + "\n";
  }
  const std::string path = folder + "/" + HashToHex(Hash(names)) + ".lease";
  // Another process may take the file for abandoned, and remove it, before we have locked it.
  for (int attempt = 0; attempt < 100; ++attempt, usleep(1000)) {
    Descriptor lease = Descriptor::Open(path, kWriteFlags);
    struct stat facts {};
    if (!lease) break;
    if (flock(lease.get(), LOCK_SH | LOCK_NB) == 0 && fstat(lease.get(), &facts) == 0 && facts.st_nlink > 0) {
      lease.WriteAt(0, names);
      return lease;
    }
  }
  return Descriptor();
}

}  // namespace

absl::StatusOr<CacheOptions> ParseCacheSetting(std::string_view setting) {
  const size_t separator = setting.find_last_of(":,");
  const std::string_view size =
      separator == std::string_view::npos ? "" : Trim(setting.substr(separator + 1));
  if (size.empty() || size[0] < '0' || size[0] > '9' || size.find('/') != std::string_view::npos) {
    return CacheOptions{.folder = std::string(setting)};
  }
  ASSIGN_OR_RETURN(const uint64_t bytes, ParseSize(size));
  return CacheOptions{std::string(setting.substr(0, separator)), bytes};
}

absl::StatusOr<std::unique_ptr<LocalCache>> LocalCache::Open(const CacheOptions& options,
                                                             const Manifest& manifest, Log log) {
  // A folder of our own, so that eviction can never touch the user's files.
  std::error_code error;
  const std::string folder = fs::absolute(JoinPath(options.folder, "shardpack-cache-1"), error);
  fs::create_directories(folder, error);
  if (error) return SystemError(error.value(), "make the cache folder", folder);
  Descriptor ledger = Descriptor::Open(folder + "/ledger", kWriteFlags);
  if (!ledger) return SystemError(errno, "write to the cache folder", folder);
  return std::unique_ptr<LocalCache>(new LocalCache(folder, options.bytes != 0 ? options.bytes : UINT64_MAX,
                                                    std::move(ledger), TakeLease(folder, manifest),
                                                    std::move(log)));
}

LocalCache::LocalCache(std::string folder, uint64_t capacity, Descriptor ledger, Descriptor lease, Log log)
    : folder_(std::move(folder)),
      capacity_(capacity),
      ledger_(std::move(ledger)),
      lease_(std::move(lease)),
      log_(std::move(log)) {}

std::vector<bool> LocalCache::Load(const ShardInfo& shard, uint32_t first, std::span<const Chunk> chunks,
                                   char* out) {
  std::vector<bool> loaded(chunks.size());
  const Descriptor file = Descriptor::Open(PathOf(ShardFile(shard)), O_RDONLY | O_NOFOLLOW);
  std::string flags(chunks.size(), '\0');
  if (!file || file.ReadAt(shard.bytes + first, flags.data(), flags.size()) <= 0) return loaded;
  futimens(file.get(), nullptr);
  const auto place = [&](size_t i) { return out + (chunks[i].offset - chunks[0].offset); };
  for (size_t begin = 0, end = 0; (begin = flags.find_first_not_of('\0', end)) != std::string::npos;) {
    end = std::min(flags.find('\0', begin), flags.size());
    const int64_t size = chunks[end - 1].end() - chunks[begin].offset;
    if (file.ReadAt(chunks[begin].offset, place(begin), size) != size) continue;
    for (size_t i = begin; i < end; ++i) loaded[i] = ChunkIsIntact(chunks[i], {place(i), chunks[i].bytes});
  }
  return loaded;
}

void LocalCache::Store(const ShardInfo& shard, uint32_t first, std::span<const Chunk> chunks,
                       const char* bytes) {
  const FileLock::Held held = ledger_.Acquire(kLockPatienceSeconds);
  if (!held || chunks.empty()) return;
  const uint64_t start = chunks.front().offset;
  const uint64_t room = MakeRoom(chunks.back().end() - start + chunks.size() + kRoundingBytes);
  while (!chunks.empty() && chunks.back().end() - start + chunks.size() + kRoundingBytes > room) {
    chunks = chunks.first(chunks.size() - 1);
  }
  if (chunks.empty()) return;
  Write(ShardFile(shard), start, {bytes, chunks.back().end() - start}, shard.bytes + first,
        std::string(chunks.size(), '\1'));
}

std::optional<std::string> LocalCache::LoadIndex(const ShardInfo& shard) {
  absl::StatusOr<std::string> bytes = ReadFile(PathOf(IndexFile(shard)), shard.index_bytes);
  if (!bytes.ok()) return std::nullopt;
  return *std::move(bytes);
}

void LocalCache::StoreIndex(const ShardInfo& shard, std::string_view bytes) {
  const FileLock::Held held = ledger_.Acquire(kLockPatienceSeconds);
  const uint64_t wanted = bytes.size() + kRoundingBytes;
  if (held && MakeRoom(wanted) >= wanted) Write(IndexFile(shard), 0, bytes, 0, "");
}

void LocalCache::Write(const std::string& name, uint64_t offset, std::string_view bytes,
                       uint64_t flags_offset, std::string_view flags) {
  const Descriptor file = Descriptor::Open(PathOf(name), kWriteFlags);
  const uint64_t used = ReadUsed(), before = DiskBytes(file);
  // Count the bytes before writing, so that a kill leaves the count too high, not the cache too large.
  WriteUsed(used + bytes.size());
  const bool written = file && file.WriteAt(offset, bytes) && file.WriteAt(flags_offset, flags);
  if (!written && !std::exchange(warned_, true)) {
    log_(Message(SystemError(errno, "write to the cache", folder_)) + " (reading goes on without it)");
  }
  WriteUsed(used + std::max(DiskBytes(file), before) - before);
}

uint64_t LocalCache::MakeRoom(uint64_t wanted) {
  const uint64_t room = Room(ReadUsed());
  const bool counted = next_recount_ != 0;
  if (counted && (room >= wanted || Now() < next_recount_)) return room;
  const uint64_t used = RecountAndEvict(wanted);
  WriteUsed(used);
  // If eviction made enough room, it may run again at once. Otherwise wait before the next recount.
  next_recount_ = Now() + (Room(used) >= wanted ? 0 : kRecountSeconds);
  return Room(used);
}

uint64_t LocalCache::Room(uint64_t used) const {
  struct statvfs disk {};
  if (statvfs(folder_.c_str(), &disk) != 0) return 0;
  // Leave some of the disk free, since checkpoints and logs often go there too.
  const uint64_t reserve = std::min<uint64_t>(disk.f_blocks * disk.f_frsize / 20, 10 * kGiB);
  const uint64_t free = disk.f_bavail * disk.f_frsize;
  return std::min(capacity_ - std::min(capacity_, used), free - std::min(free, reserve));
}

uint64_t LocalCache::RecountAndEvict(uint64_t wanted) {
  struct File {
    std::pair<int64_t, int64_t> last_use;
    std::string name;
    uint64_t bytes;
  };
  std::vector<File> files;
  std::set<std::string> in_use;
  uint64_t used = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.extension() == ".lease") ReadLease(path, in_use);
    struct stat facts {};
    if (lstat(path.c_str(), &facts) != 0) continue;
    used += DiskBytes(facts);
    if (path.extension() == ".shard" || path.extension() == ".index") {
      files.push_back({{facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec}, path.filename(), DiskBytes(facts)});
    }
  }
  std::sort(files.begin(), files.end(), [](const File& a, const File& b) { return a.last_use < b.last_use; });
  for (const File& file : files) {
    if (Room(used) >= wanted) break;
    if (!in_use.contains(file.name) && unlink(PathOf(file.name).c_str()) == 0) used -= file.bytes;
  }
  return used;
}

uint64_t LocalCache::ReadUsed() const {
  uint64_t used = 0;
  ledger_.file().ReadAt(0, reinterpret_cast<char*>(&used), sizeof(used));
  return used;
}

void LocalCache::WriteUsed(uint64_t used) {
  ledger_.file().WriteAt(0, {reinterpret_cast<const char*>(&used), sizeof(used)});
}

}  // namespace shardpack
