#include "packer/input/local/layout/companions.h"

#include <span>

#include "absl/strings/ascii.h"
#include "common/base/text.h"

namespace shardpack {
namespace {

// A folder's images by their names without the extension.
class Stems {
 public:
  Stems(const Folder& folder, const Inventory& inventory) : inventory_(inventory) {
    for (uint32_t i = folder.first_file; i < folder.end_file; ++i) {
      if (inventory.files[i].is_image) images_.push_back(i);
    }
    std::stable_sort(images_.begin(), images_.end(), [&](uint32_t a, uint32_t b) { return Of(a) < Of(b); });
  }

  std::span<const uint32_t> Find(std::string_view stem) const {
    const auto first =
        std::partition_point(images_.begin(), images_.end(), [&](uint32_t i) { return Of(i) < stem; });
    return {first, std::find_if(first, images_.end(), [&](uint32_t i) { return Of(i) != stem; })};
  }

 private:
  std::string_view Of(uint32_t image) const { return StemOf(inventory_.files[image].name()); }

  const Inventory& inventory_;
  std::vector<uint32_t> images_;
};

// "x_mask" gives "x" and "mask".
std::pair<std::string_view, std::string> SplitLastWord(std::string_view stem) {
  const size_t mark = stem.find_last_of("_-.");
  if (mark == std::string_view::npos) return {stem, ""};
  return {stem.substr(0, mark), AsciiLower(stem.substr(mark + 1))};
}

bool IsPng(const File& file) { return ExtensionOf(file.name()) == "png"; }

bool MayBeMask(const File& file) {
  return IsPng(file) || SplitLastWord(StemOf(file.name())).second == "mask";
}

class Finder {
 public:
  Finder(const Folder& folder, const Inventory& inventory)
      : inventory_(inventory), stems_(folder, inventory) {}

  // Matches a mask in its image's folder: x.png to x.jpg, or x_mask.png to x.jpg or x.png.
  void MaskBeside(uint32_t file) {
    const std::string_view stem = StemOf(inventory_.files[file].name());
    const auto [rest, word] = SplitLastWord(stem);
    const bool by_word = word == "mask";
    for (const uint32_t image : stems_.Find(by_word ? rest : stem)) {
      const File& owner = inventory_.files[image];
      const bool is_mask_too = by_word ? SplitLastWord(rest).second == "mask" : IsPng(owner);
      if (!is_mask_too) found.push_back({image, file, 0, Companion::Kind::kMaskBeside});
    }
  }

  // Matches a mask in a parallel folder to image x. It is named x.png, or has a suffix as in
  // x_segmentation.png.
  void ParallelMask(uint32_t file) {
    const std::string_view stem = StemOf(inventory_.files[file].name());
    std::span<const uint32_t> images = stems_.Find(stem);
    const auto [rest, word] = SplitLastWord(stem);
    if (images.empty() && std::all_of(word.begin(), word.end(), absl::ascii_isalpha))
      images = stems_.Find(rest);
    for (const uint32_t image : images) found.push_back({image, file, 0, Companion::Kind::kParallelMask});
  }

  // Matches a sidecar (x.txt, x.boxes.json, x.jpg.json) to the image with the longest stem that fits.
  void Sidecar(uint32_t file, Companion::Kind kind) {
    const std::string_view name = inventory_.files[file].name();
    for (std::string_view stem = name; stem != StemOf(stem);) {
      stem = StemOf(stem);
      const std::span<const uint32_t> images = stems_.Find(stem);
      if (images.empty() || stem.size() + 1 == name.size()) continue;
      const auto named = std::find_if(images.begin(), images.end(), [&](uint32_t image) {
        return inventory_.files[image].name() == StemOf(name);
      });
      const uint32_t field_bytes = name.size() - (named != images.end() ? StemOf(name) : stem).size() - 1;
      for (const uint32_t image : images) {
        if (named == images.end() || image == *named) found.push_back({image, file, field_bytes, kind});
      }
      return;
    }
  }

  std::vector<Companion> found;

 private:
  const Inventory& inventory_;
  const Stems stems_;
};

}  // namespace

Place Place::Enter(const Folder* child) const {
  Place inner{child, {}, tree};
  for (const Folder* other : parallel) {
    if (const Folder* found = other->Find(child->name())) inner.parallel.push_back(found);
  }
  return inner;
}

std::vector<Companion> FindCompanions(const Place& place, const Inventory& inventory) {
  const Folder& folder = *place.folder;
  const auto may_belong = [](const File& file) { return !file.is_image || MayBeMask(file); };
  if (folder.own_images == 0 ||
      (place.parallel.empty() && std::none_of(inventory.files.begin() + folder.first_file,
                                              inventory.files.begin() + folder.end_file, may_belong))) {
    return {};
  }
  Finder finder(folder, inventory);
  for (uint32_t i = folder.first_file; i < folder.end_file; ++i) {
    if (!inventory.files[i].is_image) {
      finder.Sidecar(i, Companion::Kind::kSidecarBeside);
    } else if (MayBeMask(inventory.files[i])) {
      finder.MaskBeside(i);
    }
  }
  for (const Folder* other : place.parallel) {
    for (uint32_t i = other->first_file; i < other->end_file; ++i) {
      if (inventory.files[i].is_image) {
        finder.ParallelMask(i);
      } else {
        finder.Sidecar(i, Companion::Kind::kParallelSidecar);
      }
    }
  }
  std::sort(finder.found.begin(), finder.found.end());
  return std::move(finder.found);
}

}  // namespace shardpack
