#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "packer/input/local/files/inventory.h"

namespace shardpack {

struct Folder {
  std::string_view path;               // In the form of a source path.
  std::vector<const Folder*> folders;  // In the order of Python's sorted().
  uint32_t first_file = 0, end_file = 0;
  uint64_t own_images = 0, images = 0;  // The second includes the folders below.
  absl::Status status;                  // Of listing it.

  std::string_view name() const { return BaseName(path); }
  // Null if there is none at this relative path.
  const Folder* Find(std::string_view below) const;
};

// Puts the root's open files first, sorted by folder and name, and returns where they end.
size_t SortFiles(const Root& root, Inventory& inventory);

// A root's folders. Making it sorts the root's files.
class Tree {
 public:
  Tree(const Root& root, Inventory& inventory);
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  const Folder& top() const { return *top_; }

 private:
  Folder& At(std::string_view path);

  std::map<std::string_view, Folder> folders_;
  Folder* top_;
};

}  // namespace shardpack
