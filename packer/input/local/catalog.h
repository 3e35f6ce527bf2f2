// Which files make up which samples.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/hash.h"
#include "packer/sample/sample_input.h"

namespace shardpack {

// Gives each distinct value a number, so that millions of uses can store four bytes in place of the value.
template <typename T>
class Numbering {
 public:
  uint32_t Number(const T& value) {
    const auto [entry, is_new] = numbers_.try_emplace(value, values_.size());
    if (is_new) values_.push_back(&entry->first);
    return entry->second;
  }
  bool contains(const T& value) const { return numbers_.contains(value); }
  size_t size() const { return values_.size(); }
  const T& operator[](size_t number) const { return *values_[number]; }

 private:
  std::map<T, uint32_t> numbers_;
  std::vector<const T*> values_;
};

// The samples of one dataset, at 32 bytes each and 8 for each of their files.
class Catalog {
 public:
  struct Member {
    uint32_t file = 0, field = 0;
  };

  struct Entry {
    uint64_t order = 0;
    const char* path_start = nullptr;
    uint32_t path_bytes = 0;
    int32_t label = 0;
    uint32_t first_member = 0, members = 0;

    std::string_view path() const { return {path_start, path_bytes}; }
  };

  // The bytes of `path` must outlive this. The main image, if there is one, is the first member.
  void Add(std::string_view path, int32_t label, std::span<const Member> members) {
    entries_.push_back({0, path.data(), static_cast<uint32_t>(path.size()), label,
                        static_cast<uint32_t>(members_.size()), static_cast<uint32_t>(members.size())});
    members_.insert(members_.end(), members.begin(), members.end());
  }

  // Sorts by a hash of each path, so that the order of two samples depends only on their paths and the seed.
  void Shuffle(uint64_t seed) {
    for (Entry& entry : entries_) entry.order = Hash(entry.path(), seed);
    std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
      return a.order != b.order ? a.order < b.order : a.path() < b.path();
    });
  }

  size_t size() const { return entries_.size(); }
  const Entry& operator[](size_t i) const { return entries_[i]; }
  std::deque<Entry>& entries() { return entries_; }
  const std::deque<Entry>& entries() const { return entries_; }
  std::span<const Member> Members(const Entry& entry) const {
    return std::span(members_).subspan(entry.first_member, entry.members);
  }

 private:
  std::deque<Entry> entries_;
  std::vector<Member> members_;
};

}  // namespace shardpack
