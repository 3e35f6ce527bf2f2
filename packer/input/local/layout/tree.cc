#include "packer/input/local/layout/tree.h"

#include "common/base/text.h"

namespace shardpack {

const Folder* Folder::Find(std::string_view below) const {
  if (below.empty()) return this;
  const std::string_view top = TopOf(below);
  const auto found = std::lower_bound(
      folders.begin(), folders.end(), top,
      [](const Folder* folder, std::string_view name) { return CodePointLess(folder->name(), name); });
  if (found == folders.end() || (*found)->name() != top) return nullptr;
  return (*found)->Find(below.substr(std::min(top.size() + 1, below.size())));
}

size_t SortFiles(const Root& root, Inventory& inventory) {
  const auto first = inventory.files.begin() + root.first_file;
  const auto is_open = [](const File& file) { return file.fate == Fate::kOpen; };
  auto end = std::partition(first, inventory.files.begin() + root.end_file, is_open);
  const auto sort = [&] {
    std::sort(first, end, [](const File& a, const File& b) {
      const std::string_view x = ParentOf(a.path()), y = ParentOf(b.path());
      return x != y ? x < y : std::pair(a.path(), a.member) < std::pair(b.path(), b.member);
    });
  };
  sort();
  // If several members of a tar have the same name, keep the last, as unpacking would.
  for (auto file = first; end - file > 1; ++file) {
    if (file[0].path() == file[1].path()) file->fate = Fate::kReplaced;
  }
  if (!std::all_of(first, end, is_open)) {
    end = std::partition(first, end, is_open);
    sort();
  }
  return end - inventory.files.begin();
}

Tree::Tree(const Root& root, Inventory& inventory) : top_(&folders_[root.prefix]) {
  top_->path = root.prefix;
  const size_t end = SortFiles(root, inventory);
  for (const auto& [path, status] : root.bare_folders) At(path).status = status;
  Folder* folder = nullptr;
  for (uint32_t i = root.first_file; i < end; ++i) {
    const File& file = inventory.files[i];
    if (folder == nullptr || folder->path != ParentOf(file.path())) {
      folder = &At(ParentOf(file.path()));
      folder->first_file = i;
    }
    folder->end_file = i + 1;
    folder->own_images += file.is_image;
  }
  // A folder sorts before its subfolders, so going backwards counts the children before their parent.
  for (auto entry = folders_.rbegin(); entry != folders_.rend(); ++entry) {
    Folder& parent = entry->second;
    std::sort(parent.folders.begin(), parent.folders.end(),
              [](const Folder* a, const Folder* b) { return CodePointLess(a->name(), b->name()); });
    parent.images = parent.own_images;
    for (const Folder* child : parent.folders) parent.images += child->images;
  }
}

Folder& Tree::At(std::string_view path) {
  Folder* found = nullptr;
  for (const Folder* child = nullptr;; path = ParentOf(path)) {
    const auto [entry, is_new] = folders_.try_emplace(path);
    if (found == nullptr) found = &entry->second;
    if (child != nullptr) entry->second.folders.push_back(child);
    if (!is_new) return *found;
    entry->second.path = path;
    child = &entry->second;
  }
}

}  // namespace shardpack
