#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "common/base/units.h"
#include "common/storage/storage.h"

namespace shardpack {

// Files from a server that ignores ranges, kept in memory so that each is fetched once.
class WholeFiles {
 public:
  static constexpr uint64_t kMostBytes = 256 * kMiB;

  struct File {
    ReadBuffer bytes;
    uint64_t size = 0;

    ReadResult Read(uint64_t offset, uint64_t count, char* out) const;
  };

  std::optional<File> Find(const std::string& name);

  // Calls `fetch` to fill the file, unless another thread does. ResourceExhausted if there is no room.
  absl::StatusOr<File> Keep(const std::string& name, uint64_t size,
                            const std::function<absl::Status(char*)>& fetch, const std::stop_token& stop);

 private:
  std::mutex mutex_;
  std::condition_variable_any fetched_;
  std::map<std::string, File> files_;
  std::set<std::string> fetching_;
  uint64_t bytes_ = 0;
};

}  // namespace shardpack
