#include "packer/input/local/files/unwrap.h"

#include <optional>

#include "absl/strings/ascii.h"
#include "common/base/text.h"
#include "packer/input/local/files/roots.h"

namespace shardpack {
namespace {

struct SoleFolder {
  std::string name;
  bool has_own_images = false;
};

// Finds the single top folder that holds everything. Non-images beside it, such as a README, do not count.
std::optional<SoleFolder> FindSoleFolder(const Root& root, const Inventory& inventory) {
  std::optional<SoleFolder> sole;
  for (size_t i = root.first_file; i < root.end_file; ++i) {
    const File& file = inventory.files[i];
    if (file.fate != Fate::kOpen) continue;
    const std::string_view folder = ParentOf(root.Inner(file.path()));
    if (folder.empty() && !file.is_image) continue;
    if (folder.empty() || (sole && sole->name != TopOf(folder))) return std::nullopt;
    if (!sole) sole = {std::string(TopOf(folder))};
    sole->has_own_images |= file.is_image && folder == sole->name;
  }
  return sole;
}

void Strip(const std::string& folder, Root& root, Inventory& inventory) {
  const std::string outer = JoinPath(root.prefix, folder) + "/";
  const size_t cut = folder.size() + 1;
  const std::string kept = outer.substr(0, outer.size() - cut);
  for (size_t i = root.first_file; i < root.end_file; ++i) {
    File& file = inventory.files[i];
    if (!file.path().starts_with(outer)) {
      if (file.fate == Fate::kOpen) file.fate = Fate::kNoImage;
      continue;
    }
    kept.copy(file.path_start + cut, kept.size());
    file.path_start += cut;
    file.path_bytes -= cut;
  }
  for (const auto& [path, status] : std::exchange(root.bare_folders, {})) {
    if (path.starts_with(outer)) root.bare_folders[JoinPath(root.prefix, path.substr(outer.size()))];
  }
  root.wrapper = JoinPath(root.wrapper, folder);
}

}  // namespace

bool LooksLikeWebDataset(const Root& root, const Inventory& inventory) {
  constexpr size_t kMostFields = 64;
  uint64_t images = 0, labels = 0;
  std::map<std::string, uint64_t> image_fields;
  for (size_t i = root.first_file; i < root.end_file; ++i) {
    const File& file = inventory.files[i];
    labels += file.number != File::kNoNumber;
    if (!file.is_image) continue;
    ++images;
    const std::string field = AsciiLower(file.name().substr(file.name().find('.') + 1));
    if (image_fields.size() < kMostFields && absl::ascii_isalpha(field[0])) ++image_fields[field];
  }
  if (labels * 2 >= images) return true;
  // Look for image fields that recur in every sample (x.left.jpg, x.right.jpg), unlike a.1.jpg and a.2.jpg.
  uint64_t named = 0;
  bool has_dotted = false;
  for (const auto& [field, count] : image_fields) {
    if (count < 2 || count != image_fields.begin()->second) return false;
    named += count;
    has_dotted |= field.find('.') != std::string::npos && !field.starts_with("mask.");
  }
  return has_dotted && image_fields.size() > 1 && named == images;
}

void Unwrap(Root& root, Inventory& inventory, Layout layout) {
  while (const std::optional<SoleFolder> sole = FindSoleFolder(root, inventory)) {
    const bool is_first = root.wrapper.empty(), is_namesake = is_first && sole->name == root.name;
    const bool is_class = sole->has_own_images && (!is_first || layout == Layout::kClasses ||
                                                   (inventory.roots.size() > 1 && !is_namesake));
    const bool is_split = SplitOrder(sole->name) != kNoSplit && !is_namesake && root.split.empty();
    if (is_class || is_split || sole->name == TopOf(kKaggleImages)) return;
    Strip(sole->name, root, inventory);
  }
}

}  // namespace shardpack
