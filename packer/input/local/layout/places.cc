#include "packer/input/local/layout/places.h"

#include "absl/strings/ascii.h"
#include "common/base/text.h"
#include "packer/input/local/files/roots.h"

namespace shardpack {
namespace {

bool IsMaskTreeName(std::string_view name) {
  return IsOneOf(AsciiLower(name), {"masks", "mask", "annotations", "annotation", "labels", "label", "gt",
                                    "segmentations", "segmentation", "segmentationclass", "captions"});
}

// The runs of letters in a name, in lower case.
std::vector<std::string> WordsOf(std::string_view name) {
  std::vector<std::string> words(1);
  for (const char letter : AsciiLower(name)) {
    if (absl::ascii_isalpha(letter)) {
      words.back() += letter;
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

template <typename Test>
std::vector<std::string> WordsWithout(std::string_view name, const Test& test) {
  std::vector<std::string> words = WordsOf(name);
  std::erase_if(words, test);
  return words;
}

std::vector<const Folder*> ImageFolders(const Folder& folder) {
  std::vector<const Folder*> found = folder.folders;
  std::erase_if(found, [](const Folder* child) { return child->images == 0; });
  return found;
}

struct MaskMatches {
  uint64_t all = 0, jpeg = 0;

  void Count(const Place& place, const Inventory& inventory) {
    for (const Companion& companion : FindCompanions(place, inventory)) {
      if (companion.kind != Companion::Kind::kParallelMask) continue;
      ++all;
      jpeg += IsOneOf(ExtensionOf(inventory.files[companion.file].name()), {"jpg", "jpeg"});
    }
    for (const Folder* child : place.folder->folders) Count(place.Enter(child), inventory);
  }

  // Whether enough names match for these to be masks. JPEGs need 90%, as numbered photos share names too.
  bool AreMost(const Folder& images, const Folder& masks) const {
    if (jpeg * 2 > all) return all * 10 >= masks.images * 9;
    return all * 2 > std::min(images.images, masks.images);
  }
};

// Refuses folders such as train_images and train_masks, which would otherwise be packed as two classes.
absl::Status RefuseNamedTrees(const Folder& folder, const LayoutScope& scope) {
  const std::vector<const Folder*> children = ImageFolders(folder);
  for (const Folder* masks : children) {
    const std::vector<std::string> rest = WordsWithout(masks->name(), IsMaskTreeName);
    if (rest.empty() || rest == WordsOf(masks->name())) continue;
    for (const Folder* images : children) {
      if (WordsWithout(images->name(), IsImageTreeName) != rest) continue;
      MaskMatches matches;
      matches.Count({images, {masks}, images}, scope.inventory);
      if (!matches.AreMost(*images, *masks)) continue;
      const std::string image_name = Printable(images->name()), mask_name = Printable(masks->name());
      return InvalidArgument(
          "%s holds %s and %s, which look like images and their masks; add %s to pack them as pairs, or %s "
          "if they are not",
          scope.Show(folder), image_name, mask_name,
          scope.spell("trees", absl::StrFormat("%s,%s", image_name, mask_name)), scope.spell("pairs", "no"));
    }
  }
  return absl::OkStatus();
}

// Marks every mask as lacking an image. Packing a mask replaces that mark.
void MarkMasks(const Folder& folder, Inventory& inventory) {
  for (uint32_t i = folder.first_file; i < folder.end_file; ++i) {
    if (inventory.files[i].is_image) inventory.files[i].fate = Fate::kMaskAlone;
  }
  for (const Folder* child : folder.folders) MarkMasks(*child, inventory);
}

absl::StatusOr<Place> GuessTrees(const Place& place, const LayoutScope& scope) {
  Place trees;
  const Folder *masks = nullptr, *other = nullptr;
  for (const Folder* child : place.folder->folders) {
    if (trees.folder == nullptr && child->images > 0 && IsImageTreeName(child->name())) {
      trees.folder = trees.tree = child;
    } else if (IsMaskTreeName(child->name()) && (child->images == 0 || masks == nullptr)) {
      trees.parallel.push_back(child);
      if (child->images > 0) masks = child;
    } else if (child->images > 0) {
      other = child;
    }
  }
  if (trees.folder == nullptr || trees.parallel.empty()) return place;
  // PASCAL VOC and its kin have further folders of masks, and are never class folders.
  if (AsciiLower(trees.folder->name()) == "jpegimages") other = nullptr;
  if (masks == nullptr) return other == nullptr ? trees : place;
  MaskMatches matches;
  matches.Count(trees, scope.inventory);
  const bool match = matches.AreMost(*trees.folder, *masks);
  if (other != nullptr && !match) return place;
  const std::string images = Printable(trees.folder->name()), mask_name = Printable(masks->name());
  const std::string as_pairs = scope.spell("trees", images + "," + mask_name),
                    apart = scope.spell("pairs", "no");
  if (other != nullptr) {
    return InvalidArgument(
        "%s holds %s and %s, which look like images and their masks, but also %s; add %s to pack those two "
        "as pairs, or %s if all are classes",
        scope.Show(*place.folder), images, mask_name, Printable(other->name()), as_pairs, apart);
  }
  if (!match && matches.all > 0) {
    return InvalidArgument(
        "%s holds %s and %s, but only some of their files are named alike; add %s if they are images and "
        "masks, or %s if they are two classes",
        scope.Show(*place.folder), images, mask_name, as_pairs, apart);
  }
  if (!match) {
    return InvalidArgument(
        "%s holds %s and %s, but no mask has the name of an image; name them alike, or add %s if these are "
        "two classes",
        scope.Show(*place.folder), images, mask_name, apart);
  }
  return trees;
}

using SplitFolders = std::vector<std::pair<std::string, const Folder*>>;

bool HoldsClasses(const Folder& folder) { return folder.own_images == 0 && ImageFolders(folder).size() > 1; }

bool AnyHoldsClasses(const SplitFolders& splits) {
  return std::any_of(splits.begin(), splits.end(),
                     [](const auto& split) { return HoldsClasses(*split.second); });
}

// Whether the names differ only in the split word: true for train2017 and val2017, false for bullet_train and
// test_tube.
bool AreNamedAlike(const SplitFolders& splits) {
  const auto rest = [](const auto& split) {
    return WordsWithout(split.second->name(),
                        [](const std::string& word) { return !SplitHint(word).empty(); });
  };
  return std::all_of(splits.begin(), splits.end(),
                     [&](const auto& split) { return rest(split) == rest(splits[0]); });
}

bool HasOtherSplitWord(const Folder* folder) {
  const std::vector<std::string> words = WordsOf(folder->name());
  return std::any_of(words.begin(), words.end(), [](const std::string& word) {
    return IsOneOf(word, {"eval", "evaluation", "dev", "holdout", "heldout", "pred", "predict", "prediction",
                          "query", "unlabeled", "unlabelled"});
  });
}

// Call before folders become classes. It refuses those that look more like splits.
absl::Status CheckNoSplits(const Folder& top, const SplitFolders& hinted, bool hints_differ,
                           const LayoutScope& scope) {
  if (hinted.empty() || scope.options.layout != Layout::kAuto) return absl::OkStatus();
  std::vector<const Folder*> others = ImageFolders(top);
  std::erase_if(others, [](const Folder* folder) { return !SplitHint(folder->name()).empty(); });
  if (others.empty()) return absl::OkStatus();
  const auto named = std::find_if(others.begin(), others.end(), HasOtherSplitWord);
  const bool nested = AnyHoldsClasses(hinted);
  if ((hints_differ && hinted.size() >= others.size() && (nested || AreNamedAlike(hinted))) ||
      (nested && named != others.end())) {
    return InvalidArgument(
        "in %s, %s is named for a split but %s for none; put train, val or test in each name, pack each on "
        "its own, or add %s if they are classes",
        scope.Show(top), Printable(hinted[0].second->name()),
        Printable((named != others.end() ? *named : others[0])->name()), scope.spell("layout", "classes"));
  }
  for (const auto& [name, folder] : hinted) {
    if (SplitOrder(folder->name()) == kNoSplit || !HoldsClasses(*folder) ||
        !scope.options.labels.files.empty())
      continue;
    scope.log(absl::StrFormat("taking %s as one class; if the folders in it are the classes, pack it instead",
                              scope.Show(*folder)));
  }
  return absl::OkStatus();
}

// Decides whether folders that are named like splits are really classes. It is an error if that is unclear.
absl::StatusOr<bool> AreClasses(const Folder& top, const SplitFolders& splits, const LayoutScope& scope) {
  size_t with_images = 0, flat = 0;
  for (const auto& [name, folder] : splits) {
    with_images += folder->images > 0;
    flat += folder->own_images * 2 > folder->images;
  }
  const bool all_flat = flat > 0 && flat == with_images;
  const bool unlike = !AnyHoldsClasses(splits) && !AreNamedAlike(splits);
  if (scope.options.layout == Layout::kClasses) return all_flat || unlike;
  if (scope.options.layout != Layout::kAuto || !scope.options.labels.files.empty()) return false;
  if (!unlike && !(all_flat && ImageFolders(top).size() > with_images)) return false;
  return InvalidArgument(
      "in %s, %s and %s could be splits or classes; add %s if every folder is a class, or %s if these are "
      "splits",
      scope.Show(top), Printable(splits[0].second->name()), Printable(splits[1].second->name()),
      scope.spell("layout", "classes"), scope.spell("layout", "flat"));
}

absl::StatusOr<SplitFolders> NameSplits(const Folder& top, const LayoutScope& scope) {
  SplitFolders splits, hinted;
  for (const Folder* folder : top.folders) {
    if (SplitOrder(folder->name()) != kNoSplit) splits.emplace_back(AsciiLower(folder->name()), folder);
    if (const std::string hint = SplitHint(folder->name()); folder->images > 0 && !hint.empty())
      hinted.emplace_back(hint, folder);
  }
  const bool hints_differ = std::any_of(hinted.begin(), hinted.end(),
                                        [&](const auto& split) { return split.first != hinted[0].first; });
  if (splits.size() < 2 && hinted.size() == ImageFolders(top).size() && hints_differ) splits = hinted;
  if (splits.size() == 1) {
    // Among other folders of images, a lone "train" is a class, as it is in many sets of vehicles.
    const Folder& lone = *splits[0].second;
    const bool is_alone = top.folders.size() == 1 || SoleImageFolder(top) == &lone;
    if (!is_alone || lone.folders.empty() || lone.own_images > 0) splits.clear();
  }
  if (splits.empty()) RETURN_IF_ERROR(CheckNoSplits(top, hinted, hints_differ, scope));
  if (splits.size() > 1) {
    ASSIGN_OR_RETURN(const bool are_classes, AreClasses(top, splits, scope));
    if (are_classes) splits.clear();
  }
  std::stable_sort(splits.begin(), splits.end(),
                   [](const auto& a, const auto& b) { return SplitOrder(a.first) < SplitOrder(b.first); });
  for (size_t i = 1; i < splits.size(); ++i) {
    if (splits[i].first != splits[i - 1].first) continue;
    return InvalidArgument("%s holds both %s and %s; rename one, or pack each on its own", scope.Show(top),
                           Printable(splits[i - 1].second->name()), Printable(splits[i].second->name()));
  }
  const auto validation = std::find_if(splits.begin(), splits.end(),
                                       [](const auto& split) { return split.first.starts_with("val"); });
  if (validation != splits.end()) validation->first = "val";
  return splits;
}

}  // namespace

std::string LayoutScope::Show(const Folder& folder) const { return Printable(root.Locate(folder.path)); }

bool IsImageTreeName(std::string_view name) {
  return IsOneOf(AsciiLower(name), {"images", "image", "imgs", "img", "frames", "jpegimages"});
}

const Folder* SoleImageFolder(const Folder& folder) {
  const std::vector<const Folder*> found = ImageFolders(folder);
  return found.size() == 1 ? found[0] : nullptr;
}

absl::StatusOr<Place> EnterTrees(const Place& place, const LayoutScope& scope) {
  const InputOptions& options = scope.options;
  if (place.tree != nullptr || options.pairs == false) return place;
  Place trees = place;
  if (options.image_tree.empty()) {
    ASSIGN_OR_RETURN(trees, GuessTrees(place, scope));
    if (trees.tree == nullptr) RETURN_IF_ERROR(RefuseNamedTrees(*place.folder, scope));
  } else {
    const Folder *images = place.folder->Find(options.image_tree),
                 *masks = place.folder->Find(options.mask_tree);
    if (images != nullptr && masks != nullptr) trees = {images, {masks}, images};
  }
  for (const Folder* masks : trees.parallel) MarkMasks(*masks, scope.inventory);
  return trees;
}

absl::StatusOr<std::vector<std::pair<std::string, Place>>> FindSplits(const Folder& top,
                                                                      const LayoutScope& scope) {
  const Folder* start = top.Find(scope.root.start.empty() ? kKaggleImages : scope.root.start);
  if (start == nullptr) start = &top;
  ASSIGN_OR_RETURN(Place place, EnterTrees({start}, scope));
  const auto ignore = [&](const Folder& folder) {
    scope.log(absl::StrFormat("ignoring the folder %s, which is none of the splits", scope.Show(folder)));
  };
  // Look for splits one folder down: unpacking often adds a folder, and a project keeps its data beside code.
  const Folder* wrapper = SoleImageFolder(*start);
  if (place.tree == nullptr && wrapper != nullptr && start->own_images == 0) {
    ASSIGN_OR_RETURN(const SplitFolders inner, NameSplits(*wrapper, scope));
    if (inner.size() > 1) {
      for (const Folder* folder : start->folders) {
        if (folder != wrapper) ignore(*folder);
      }
      ASSIGN_OR_RETURN(place, EnterTrees({wrapper}, scope));
    }
  }
  ASSIGN_OR_RETURN(const SplitFolders folders, NameSplits(*place.folder, scope));
  std::vector<std::pair<std::string, Place>> splits;
  for (const auto& [name, folder] : folders) splits.emplace_back(name, place.Enter(folder));
  if (splits.empty()) {
    splits.emplace_back(scope.root.split, place);
    return splits;
  }
  for (uint32_t i = place.folder->first_file; i < place.folder->end_file; ++i) {
    if (scope.inventory.files[i].is_image) scope.inventory.files[i].fate = Fate::kOutsideClasses;
  }
  for (const Folder* folder : place.folder->folders) {
    if (std::none_of(folders.begin(), folders.end(),
                     [&](const auto& split) { return split.second == folder; }))
      ignore(*folder);
  }
  return splits;
}

}  // namespace shardpack
