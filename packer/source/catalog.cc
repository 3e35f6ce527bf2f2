#include "packer/source/catalog.h"

#include <algorithm>

#include "common/base/hash.h"

namespace shardpack {

void Catalog::Add(std::string_view path, int32_t label) {
  constexpr size_t kBlockBytes = 1 << 20;
  if (path_blocks_.empty() || path_blocks_.back().capacity() - path_blocks_.back().size() < path.size()) {
    path_blocks_.emplace_back().reserve(std::max(kBlockBytes, path.size()));
  }
  std::vector<char>& block = path_blocks_.back();
  entries_.push_back({0, block.data() + block.size(), static_cast<uint32_t>(path.size()), label});
  block.insert(block.end(), path.begin(), path.end());
}

void Catalog::Shuffle(uint64_t seed) {
  for (Entry& entry : entries_) entry.order = Hash(entry.path(), seed);
  std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
    return a.order != b.order ? a.order < b.order : a.path() < b.path();
  });
}

std::string Catalog::Key(size_t i) const {
  size_t ties = 0;
  while (ties < i && entries_[i - ties - 1].order == entries_[i].order) ++ties;
  return HashToHex(entries_[i].order) + (ties == 0 ? "" : "-" + std::to_string(ties));
}

}  // namespace shardpack
