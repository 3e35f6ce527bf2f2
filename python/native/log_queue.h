// Queues log lines from any thread until a Python thread can pass them to the user's log function.
#pragma once

#include <pthread.h>

#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace shardpack::python {

class LogQueue {
 public:
  void Add(const std::string& line) {
    const std::lock_guard lock(Mutex());
    lines_.push_back(line);
  }

  std::vector<std::string> Take() {
    const std::lock_guard lock(Mutex());
    return std::exchange(lines_, {});
  }

 private:
  // One for all queues, held across a fork so that the child never finds it locked.
  static std::mutex& Mutex() {
    static std::mutex mutex;
    [[maybe_unused]] static const int registered =
        pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
    return mutex;
  }

  std::vector<std::string> lines_;
};

}  // namespace shardpack::python
