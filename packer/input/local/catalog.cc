#include "packer/input/local/catalog.h"

#include <algorithm>

#include "common/base/hash.h"

namespace shardpack {

void Catalog::Add(std::string_view path, int32_t label, std::span<const Member> members) {
  entries_.push_back({0, path.data(), static_cast<uint32_t>(path.size()), label,
                      static_cast<uint32_t>(members_.size()), static_cast<uint32_t>(members.size())});
  members_.insert(members_.end(), members.begin(), members.end());
}

void Catalog::Shuffle(uint64_t seed) {
  for (Entry& entry : entries_) entry.order = Hash(entry.path(), seed);
  std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
    return a.order != b.order ? a.order < b.order : a.path() < b.path();
  });
}

}  // namespace shardpack
