#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <mutex>

#include "common/base/bytes.h"
#include "common/base/worker_pool.h"
#include "packer/input/input.h"
#include "packer/sample/sample_builder.h"

namespace shardpack {

// A sample's files in memory.
struct SampleFiles {
  std::vector<Scratch<char>> memory;
  std::vector<std::string_view> files;
  uint64_t stamp = 0;

  // Calls `reserve` with each file's size before reading it, and gives up if that returns false.
  absl::Status Read(const SplitContents& split, size_t sample, const std::function<bool(uint64_t)>& reserve);
};

// What turned up while a split was streamed.
struct Findings {
  std::atomic<uint64_t> rotated = 0, kept_large = 0;
};

// Reads and checks a split's files, many at once, and gives their samples in the catalog's order.
class FileStream final : public SampleStream {
 public:
  // All arguments must outlive this, and `workers`, of `threads`, must be stopped before it is destroyed.
  FileStream(const SplitContents& split, size_t begin, size_t end, Findings& findings, WorkerPool& workers,
             int threads);
  ~FileStream() override;

  Item Next() override;

 private:
  struct Job {
    size_t number = 0;
    uint64_t source_bytes = 0;
    SampleFiles read;
    std::promise<Item> result;
  };

  void Start(size_t number);
  void Make(Job& job, int worker);
  bool Reserve(Job& job, uint64_t bytes);

  const SplitContents& split_;
  Findings& findings_;
  WorkerPool& workers_;
  std::vector<std::unique_ptr<SampleBuilder>> makers_;  // One for each worker.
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
