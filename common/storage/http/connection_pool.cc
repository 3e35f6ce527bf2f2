#include "common/storage/http/connection_pool.h"

#include <atomic>

namespace shardpack {

ConnectionPool& ConnectionPool::Join() {
  // The result is ignored: if this fails, making a connection fails too, and that is reported.
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  static std::atomic<ConnectionPool*> current;
  ConnectionPool* pool = current;
  if (pool == nullptr || pool->owner_ != getpid()) {
    auto fresh = std::make_unique<ConnectionPool>();
    if (current.compare_exchange_strong(pool, fresh.get())) pool = fresh.release();
  }
  const std::lock_guard lock(pool->mutex_);
  ++pool->users_;
  return *pool;
}

void ConnectionPool::Leave() {
  if (owner_ != getpid()) return;
  const std::lock_guard lock(mutex_);
  if (--users_ == 0) idle_.clear();
}

Connection ConnectionPool::Take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return {};
  // The most recent one has the widest TCP window.
  Connection connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

void ConnectionPool::Return(Connection connection) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(connection));
}

}  // namespace shardpack
