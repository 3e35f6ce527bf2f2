#pragma once

#include <sys/stat.h>

#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <mutex>

#include "common/base/bytes.h"
#include "common/base/worker_pool.h"
#include "packer/source/catalog.h"
#include "packer/source/sample_maker.h"
#include "packer/source/source.h"

namespace shardpack {

uint64_t StampOf(const struct stat& facts);

// Reads and checks a catalog's files, many at once, and gives their samples in the catalog's order.
class FileStream final : public SampleStream {
 public:
  // All arguments must outlive this, and `workers`, of `threads`, must be stopped before it is destroyed.
  FileStream(const SourceOptions& options, const Catalog& catalog, size_t begin, size_t end,
             const std::vector<std::string>& classes, WorkerPool& workers, int threads);
  ~FileStream() override;

  Item Next() override;

 private:
  struct Job {
    size_t number = 0;
    uint64_t source_bytes = 0, stamp = 0;
    Scratch<char> bytes;
    std::promise<Item> result;
  };

  absl::Status Read(Job& job);
  bool Reserve(const Job& job);

  const SourceOptions& options_;
  const Catalog& catalog_;
  const std::vector<std::string>& classes_;
  WorkerPool& workers_;
  std::vector<std::unique_ptr<SampleMaker>> makers_;  // One for each worker.
  std::deque<std::future<Item>> results_;

  std::mutex mutex_;
  std::condition_variable room_;
  size_t next_;
  const size_t end_;
  uint64_t held_bytes_ = 0;
  bool stopping_ = false;
  WorkerPool readers_;
};

}  // namespace shardpack
