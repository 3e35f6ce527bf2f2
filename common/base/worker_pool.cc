#include "common/base/worker_pool.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "common/base/parallel.h"

namespace shardpack {

void WorkerPool::Post(uint64_t priority, Task task) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  tasks_.emplace(priority, std::move(task));
  Wake();
}

void WorkerPool::SetLimit(int threads) {
  const std::lock_guard lock(mutex_);
  limit_ = threads;
  if (stopped_) return;
  Wake();
  changed_.notify_all();
}

void WorkerPool::Stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  const auto dropped = std::exchange(tasks_, {});
  auto threads = std::exchange(threads_, {});
  lock.unlock();
  changed_.notify_all();
  for (std::thread& thread : threads) thread.join();
}

size_t WorkerPool::waiting() const {
  const std::lock_guard lock(mutex_);
  return tasks_.size();
}

void WorkerPool::Wake() {
  while (threads_.size() < std::min(limit_, running_ + tasks_.size())) {
    try {
      threads_.emplace_back(&WorkerPool::Work, this, threads_.size());
    } catch (const std::system_error&) {
      // At the system's limit on threads, those that we have will do.
      if (threads_.empty()) throw;
      break;
    }
  }
  changed_.notify_one();
}

void WorkerPool::Work(int number) {
  pthread_setname_np(pthread_self(), name_.c_str());
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopped_ || (!tasks_.empty() && running_ < limit_); });
    if (stopped_) return;
    Task task = std::move(tasks_.extract(tasks_.begin()).mapped());
    ++running_;
    lock.unlock();
    try {
      task(number);
    } catch (const std::exception&) {
      if (!on_failure_) throw;
      on_failure_(StatusOfException());
    }
    task = nullptr;
    lock.lock();
    --running_;
  }
}

}  // namespace shardpack
