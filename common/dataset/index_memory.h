#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>

namespace shardpack {

// Keeps what was last used of the indexes of all the datasets in a process, within one bound. Safe to call
// from many threads, and after a fork.
class IndexMemory {
 public:
  enum class Kind { kIndex, kIndexPart, kSourcePaths, kColumn, kIndexOutline, kPathsOutline };
  struct Key {
    uint64_t dataset = 0;
    Kind kind = Kind::kIndex;
    uint64_t shard = 0, part = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): a false alarm.
    auto operator<=>(const Key&) const = default;
  };

  // Null if it is not kept. Each kind has one type.
  template <typename T>
  static std::shared_ptr<const T> Find(const Key& key) {
    return std::static_pointer_cast<const T>(For(key.kind).Use(key));
  }
  static void Keep(const Key& key, std::shared_ptr<const void> value, size_t bytes);
  static void Drop(uint64_t dataset);

 private:
  struct Item {
    Key key;
    std::shared_ptr<const void> value;
    size_t bytes = 0;
  };
  using Items = std::list<Item>;

  explicit IndexMemory(size_t most_bytes) : most_bytes_(most_bytes) {}
  static IndexMemory& For(Kind kind);
  std::shared_ptr<const void> Use(const Key& key);
  void MoveOut(Items::iterator item, Items& dropped);

  const size_t most_bytes_;
  size_t bytes_ = 0;
  Items items_;  // Most recently used first.
  std::map<Key, Items::iterator> by_key_;
};

}  // namespace shardpack
