#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

// Threads that run tasks, lowest priority number first and otherwise in the order posted.
class WorkerPool {
 public:
  // A task gets the number of the thread that runs it.
  using Task = std::function<void(int)>;
  // Gets what a task threw, as a status. It must not throw itself.
  using OnFailure = std::function<void(const absl::Status&)>;

  // Threads start as they are needed. `name` shows in top and debuggers. Without `on_failure`, a task that
  // throws ends the process.
  WorkerPool(int threads, std::string name, OnFailure on_failure = nullptr)
      : limit_(threads), name_(std::move(name)), on_failure_(std::move(on_failure)) {}
  ~WorkerPool() { Stop(); }

  void Post(uint64_t priority, Task task);

  // Changes how many tasks may run at once.
  void SetLimit(int threads);

  // Drops waiting and later tasks, and waits for the running ones.
  void Stop();

  size_t waiting() const;

 private:
  void Wake();
  void Work(int number);

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<uint64_t, Task> tasks_;
  std::vector<std::thread> threads_;
  size_t limit_;
  size_t running_ = 0;
  bool stopped_ = false;
  const std::string name_;
  const OnFailure on_failure_;
};

}  // namespace shardpack
