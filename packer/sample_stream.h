#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <mutex>

#include "common/base/bytes.h"
#include "common/base/worker_pool.h"
#include "packer/catalog.h"
#include "packer/sample_maker.h"

namespace shardpack {

// Reads and checks a catalog's files, many at once, and gives their samples in the catalog's order.
class SampleStream {
 public:
  struct Item {
    uint64_t source_bytes = 0;
    absl::StatusOr<TarSample> sample;  // Damaged or Unsupported where the image is at fault.
  };

  // All arguments must outlive this, and `workers`, of `threads`, must be stopped before it is destroyed.
  SampleStream(const PackOptions& options, const Catalog& catalog, const std::vector<std::string>& classes,
               WorkerPool& workers, int threads);
  ~SampleStream();

  // Call once for each entry.
  Item Next();

 private:
  struct Job {
    size_t number = 0;
    uint64_t source_bytes = 0;
    Scratch<char> bytes;
    std::promise<Item> result;
  };

  absl::Status Read(Job& job);
  bool Reserve(const Job& job);

  const PackOptions& options_;
  const Catalog& catalog_;
  const std::vector<std::string>& classes_;
  WorkerPool& workers_;
  std::vector<std::unique_ptr<SampleMaker>> makers_;  // One for each worker.
  std::deque<std::future<Item>> results_;

  std::mutex mutex_;
  std::condition_variable room_;
  size_t next_ = 0;
  uint64_t held_bytes_ = 0;
  bool stopping_ = false;
  WorkerPool readers_;
};

}  // namespace shardpack
