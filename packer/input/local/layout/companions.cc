#include "packer/input/local/layout/companions.h"

#include "absl/strings/ascii.h"
#include "common/base/spelling.h"
#include "common/base/text.h"

namespace shardpack {
namespace {

using Kind = Companions::Kind;

// How many images of the folder have each stem.
using Stems = std::map<std::string, int, std::less<>>;

// What follows an image's stem in the name of a file that may belong to it; empty if the file belongs to
// none.
std::string EndingOf(const File& file, bool is_parallel, const Stems& stems) {
  const std::string name = Respell(file.name(), Spelling::kJoined);
  std::string_view stem = StemOf(name);
  if (!file.is_image) {
    while (!stems.contains(stem) && stem != StemOf(stem)) stem = StemOf(stem);
    return stems.contains(stem) && stem.size() + 1 < name.size() ? ".*" : "";
  }
  if (is_parallel && stems.contains(stem)) return ".*";
  const std::string_view owner = stem.substr(0, stem.find_last_of("_-.")), suffix = stem.substr(owner.size());
  const std::string word = AsciiLower(suffix.substr(suffix.empty() ? 0 : 1));
  if (!suffix.empty() && (is_parallel ? std::ranges::all_of(word, absl::ascii_isalpha) : word == "mask"))
    return stems.contains(owner) ? Pattern::Quote(suffix) + ".*" : "";
  return !is_parallel && ExtensionOf(name) == "png" && stems.find(stem)->second > 1 ? ".png" : "";
}

}  // namespace

Place Place::Enter(const Folder* child) const {
  Place inner{child, {}, tree};
  for (const Folder* other : parallel) {
    if (const Folder* found = other->Find(child->name())) inner.parallel.push_back(found);
  }
  return inner;
}

std::vector<uint32_t> Place::Files() const {
  std::vector<uint32_t> files;
  for (size_t i = 0; i <= parallel.size(); ++i) {
    const Folder& each = i == 0 ? *folder : *parallel[i - 1];
    for (uint32_t file = each.first_file; file < each.end_file; ++file) files.push_back(file);
  }
  return files;
}

std::vector<Companions> FindCompanions(const Place& place, const Inventory& inventory) {
  const Folder& folder = *place.folder;
  const auto first = inventory.files.begin() + folder.first_file,
             end = inventory.files.begin() + folder.end_file;
  const auto may_belong = [](const File& file) {
    return !file.is_image || ExtensionOf(file.name()) == "png" ||
           AsciiLower(StemOf(file.name())).ends_with("mask");
  };
  if (folder.own_images == 0 || (place.parallel.empty() && std::none_of(first, end, may_belong))) return {};
  Stems stems;
  for (auto file = first; file != end; ++file) {
    if (file->is_image) ++stems[Respell(StemOf(file->name()), Spelling::kJoined)];
  }
  std::vector<Companions> found;
  for (size_t i = 0; i <= place.parallel.size(); ++i) {
    const Folder& each = i == 0 ? folder : *place.parallel[i - 1];
    // Masks that have their image's very stem come first.
    std::map<std::tuple<Kind, bool, std::string>, std::vector<uint32_t>> by_ending;
    for (uint32_t number = each.first_file; number < each.end_file; ++number) {
      const File& file = inventory.files[number];
      const std::string ending = EndingOf(file, i > 0, stems);
      const Kind kind = file.is_image ? (i > 0 ? Kind::kParallelMasks : Kind::kMasksBeside)
                                      : (i > 0 ? Kind::kParallelSidecars : Kind::kSidecarsBeside);
      if (!ending.empty()) by_ending[{kind, ending != ".*" && ending != ".png", ending}].push_back(number);
    }
    for (auto& [key, files] : by_ending)
      found.push_back({std::get<0>(key), i - (i > 0), std::get<2>(key), std::move(files)});
  }
  std::ranges::stable_sort(found, {}, &Companions::kind);
  return found;
}

}  // namespace shardpack
