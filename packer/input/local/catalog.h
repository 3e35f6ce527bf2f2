// Which files make up which samples.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace shardpack {

// What a file is to its sample.
struct Field {
  enum class Role {
    kImage,       // `name` is followed by the extension of its real format.
    kMask,        // Likewise. It belongs to the image before it.
    kNamedImage,  // An image of a WebDataset sample that keeps its name.
    kOther,
  };

  Role role = Role::kImage;
  std::string name;

  bool operator<(const Field& other) const { return std::tie(role, name) < std::tie(other.role, other.name); }
};

// Numbers the distinct values that it is given, so that each use of one takes four bytes.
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
  void Add(std::string_view path, int32_t label, std::span<const Member> members);

  // Sorts by a hash of each path, so that neither the order of listing nor the other files matter.
  void Shuffle(uint64_t seed);

  size_t size() const { return entries_.size(); }
  const Entry& operator[](size_t i) const { return entries_[i]; }
  std::deque<Entry>& entries() { return entries_; }
  const std::deque<Entry>& entries() const { return entries_; }
  std::span<const Member> Members(const Entry& entry) const {
    return std::span(members_).subspan(entry.first_member, entry.members);
  }

  // After Shuffle: the sample's name in the tar. It is unique, ASCII, and free of dots.
  std::string Key(size_t i) const;

 private:
  std::deque<Entry> entries_;
  std::vector<Member> members_;
};

}  // namespace shardpack
