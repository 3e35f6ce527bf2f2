#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace shardpack {

// The files of one dataset, at 24 bytes each and their paths.
class Catalog {
 public:
  struct Entry {
    uint64_t order = 0;
    const char* path_start = nullptr;
    uint32_t path_bytes = 0;
    int32_t label = 0;

    std::string_view path() const { return {path_start, path_bytes}; }
  };

  Catalog() = default;
  Catalog(Catalog&&) = default;
  Catalog& operator=(Catalog&&) = default;

  // `path` is relative to the source's root.
  void Add(std::string_view path, int32_t label);

  // Sorts by a hash of each path, so that neither the order of listing nor the other files matter.
  void Shuffle(uint64_t seed);

  size_t size() const { return entries_.size(); }
  const Entry& operator[](size_t i) const { return entries_[i]; }

  // After Shuffle: the sample's name in the tar. It is unique, ASCII, and free of dots.
  std::string Key(size_t i) const;

 private:
  std::deque<Entry> entries_;
  std::deque<std::vector<char>> path_blocks_;
};

}  // namespace shardpack
