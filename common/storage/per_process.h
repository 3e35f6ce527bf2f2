// State that all the datasets of a process share.
#pragma once

#include <unistd.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

namespace shardpack {

// The process's one T, which is never destroyed. A forked child gets a new one, since the parent's may be
// locked, and its descriptors share their locks and TLS sessions with the parent.
template <typename T>
T& OfThisProcess() {
  struct Owned {
    const pid_t owner = getpid();
    T value;
  };
  static constinit std::atomic<Owned*> current = nullptr;
  Owned* owned = current;
  if (owned == nullptr || owned->owner != getpid()) {
    auto fresh = std::make_unique<Owned>();
    if (current.compare_exchange_strong(owned, fresh.get())) owned = fresh.release();
  }
  return owned->value;
}

// The T that this process already holds for `key`, or else `fresh`. It lives while someone holds it.
template <typename T, typename Key>
std::shared_ptr<T> ShareInProcess(const Key& key, const std::shared_ptr<T>& fresh) {
  struct Shared {
    std::mutex mutex;
    std::map<Key, std::weak_ptr<T>> by_key;
  };
  Shared& shared = OfThisProcess<Shared>();
  const std::lock_guard lock(shared.mutex);
  std::erase_if(shared.by_key, [](const auto& entry) { return entry.second.expired(); });
  if (std::shared_ptr<T> held = shared.by_key[key].lock()) return held;
  shared.by_key[key] = fresh;
  return fresh;
}

}  // namespace shardpack
