#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace shardpack {

// Threads that run tasks, lowest priority number first and otherwise in the order posted.
class WorkerPool {
 public:
  // A task gets the number of the thread that runs it, and must not throw.
  using Task = std::function<void(int)>;

  // Threads start as they are needed. `name` shows in top and debuggers.
  WorkerPool(int threads, std::string name) : limit_(threads), name_(std::move(name)) {}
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
};

}  // namespace shardpack
