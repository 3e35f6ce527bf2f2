#include "common/storage/http/whole_files.h"

#include <algorithm>
#include <cstring>

#include "common/base/parallel.h"

namespace shardpack {

ReadResult WholeFiles::File::Read(uint64_t offset, uint64_t count, char* out) const {
  offset = std::min(offset, size);
  count = std::min(count, size - offset);
  std::memcpy(out, bytes.get() + offset, count);
  return {count, size};
}

std::optional<WholeFiles::File> WholeFiles::Find(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = files_.find(name);
  return found == files_.end() ? std::nullopt : std::optional(found->second);
}

absl::StatusOr<WholeFiles::File> WholeFiles::Keep(const std::string& name, uint64_t size,
                                                  const std::function<absl::Status(char*)>& fetch,
                                                  const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!fetched_.wait(lock, stop, [&] { return !fetching_.contains(name); })) return absl::CancelledError();
  if (const auto found = files_.find(name); found != files_.end()) return found->second;
  if (size > kMostBytes - bytes_) return absl::ResourceExhaustedError("");
  fetching_.insert(name);
  bytes_ += size;
  lock.unlock();

  File file{.size = size};
  const absl::Status status = Guarded([&] {
    file.bytes = NewReadBuffer(size);
    return fetch(file.bytes.get());
  });

  lock.lock();
  fetching_.erase(name);
  fetched_.notify_all();
  if (status.ok()) return files_[name] = file;
  bytes_ -= size;
  return status;
}

}  // namespace shardpack
