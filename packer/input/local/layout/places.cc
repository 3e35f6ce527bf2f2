#include "packer/input/local/layout/places.h"

#include "common/base/text.h"
#include "packer/input/local/files/roots.h"
#include "packer/input/local/layout/mirror.h"
#include "packer/input/local/layout/proposal.h"

namespace shardpack {
namespace {

bool IsMaskTreeName(std::string_view name) {
  return IsOneOf(AsciiLower(name), {"masks", "mask", "annotations", "annotation", "labels", "label", "gt",
                                    "segmentations", "segmentation", "segmentationclass", "captions"});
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
    for (const Companions& found : FindCompanions(place, inventory)) {
      if (found.kind != Companions::Kind::kParallelMasks) continue;
      all += found.files.size();
      for (const uint32_t file : found.files)
        jpeg += IsOneOf(ExtensionOf(inventory.files[file].name()), {"jpg", "jpeg"});
    }
    for (const Folder* child : place.folder->folders) Count(place.Enter(child), inventory);
  }

  // Whether enough names match for these to be masks. JPEGs need 90%, as numbered photos share names too.
  bool AreMost(const Folder& images, const Folder& masks) const {
    if (jpeg * 2 > all) return all * 10 >= masks.images * 9;
    return all * 2 > std::min(images.images, masks.images);
  }
};

// Offers the patterns that pair the images of all folders that have these names. Empty if none do.
std::string OfferPatterns(std::string_view images, std::string_view masks, const LayoutScope& scope) {
  Side sides[] = {{std::string(images)}, {std::string(masks)}, {}};
  const auto is_in = [](std::string_view path, std::string_view name) {
    while (!path.empty() && !AreAlikeButForSplit(BaseName(path), BaseName(name))) path = ParentOf(path);
    return !path.empty();
  };
  for (const File& file : scope.inventory.files) {
    const std::string_view folder = ParentOf(file.path());
    if (file.is_image)
      sides[is_in(folder, masks) ? 1 : is_in(folder, images) ? 0 : 2].paths.push_back(file.path());
  }
  for (Side& side : sides) std::ranges::sort(side.paths);
  const std::optional<Mirror> mirror = FindMirror(sides[0], sides[1], sides);
  return !mirror
             ? ""
             : scope.invocation.Offer(mirror->Purpose("files such as " + mirror->example), mirror->patterns);
}

// The same for folders such as train and trainannot, or Training_Input and Training_GroundTruth.
std::string OfferPairs(const Folder& top, const LayoutScope& scope) {
  const std::vector<const Folder*> folders = ImageFolders(top);
  const auto holds_masks = [](const Folder* folder) { return SuggestsMasks(folder->name()); };
  const auto masks = std::ranges::find_if(folders, holds_masks),
             images = std::ranges::find_if_not(folders, holds_masks);
  return masks == folders.end() || images == folders.end()
             ? ""
             : OfferPatterns((*images)->name(), (*masks)->name(), scope);
}

// Refuses folders such as train_images and train_masks, which would otherwise be two classes or two splits.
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
      const std::string trees = absl::StrFormat("%s,%s", images->name(), masks->name());
      const std::string patterns =
          children.size() > 2 ? OfferPatterns(images->name(), masks->name(), scope) : "";
      return InvalidArgument(
          "%s holds %s and %s, which look like images and their masks; %s packs them apart.%s",
          scope.Show(folder), Printable(images->name()), Printable(masks->name()), scope.spell("pairs", "no"),
          patterns.empty() ? scope.Offer("To pack them as pairs", "trees", trees) : patterns);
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
  if (other == nullptr && match) return trees;
  const std::string_view images = trees.folder->name();
  const std::string holds = absl::StrFormat("%s holds %s and %s", scope.Show(*place.folder),
                                            Printable(images), Printable(masks->name()));
  const std::string as_pairs = scope.Offer("To pair those of the same names", "trees",
                                           absl::StrFormat("%s,%s", images, masks->name())),
                    apart = scope.Offer("If the folders are classes", "pairs", "no");
  if (other != nullptr) {
    return InvalidArgument("%s, which look like images and their masks, but also %s.%s%s", holds,
                           Printable(other->name()), as_pairs, apart);
  }
  if (matches.all > 0)
    return InvalidArgument("%s, but only some of their files are named alike.%s%s", holds, as_pairs, apart);
  return InvalidArgument("%s, but no mask has the name and place of an image.%s%s", holds,
                         OfferPatterns(images, masks->name(), scope), apart);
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
absl::Status CheckNoSplits(const Place& place, const SplitFolders& hinted, bool hints_differ,
                           const LayoutScope& scope) {
  if (hinted.empty() || scope.options.layout != Layout::kAuto) return absl::OkStatus();
  const Folder& top = *place.folder;
  std::vector<const Folder*> others = ImageFolders(top);
  std::erase_if(others, [](const Folder* folder) { return !SplitHint(folder->name()).empty(); });
  if (others.empty()) return absl::OkStatus();
  const auto named = std::find_if(others.begin(), others.end(), HasOtherSplitWord);
  const bool nested = AnyHoldsClasses(hinted);
  if ((hints_differ && hinted.size() >= others.size() && (nested || AreNamedAlike(hinted))) ||
      (nested && named != others.end())) {
    return InvalidArgument(
        "in %s, %s is named for a split but %s for none.%s%s", scope.Show(top),
        Printable(hinted[0].second->name()), Printable((named != others.end() ? *named : others[0])->name()),
        OfferSplits(place, scope), scope.Offer("If they are classes", "layout", "classes"));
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
absl::StatusOr<bool> AreClasses(const Place& place, const SplitFolders& splits, const LayoutScope& scope) {
  const Folder& top = *place.folder;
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
      "in %s, %s and %s could be splits or classes.%s%s%s", scope.Show(top),
      Printable(splits[0].second->name()), Printable(splits[1].second->name()), OfferPairs(top, scope),
      scope.Offer("If every folder is a class", "layout", "classes"), OfferSplits(place, scope));
}

absl::StatusOr<SplitFolders> NameSplits(const Place& place, const LayoutScope& scope) {
  const Folder& top = *place.folder;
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
  if (splits.empty()) RETURN_IF_ERROR(CheckNoSplits(place, hinted, hints_differ, scope));
  if (splits.size() > 1) {
    ASSIGN_OR_RETURN(const bool are_classes, AreClasses(place, splits, scope));
    if (are_classes) splits.clear();
  }
  std::stable_sort(splits.begin(), splits.end(),
                   [](const auto& a, const auto& b) { return SplitOrder(a.first) < SplitOrder(b.first); });
  for (size_t i = 1; i < splits.size(); ++i) {
    if (splits[i].first != splits[i - 1].first) continue;
    return InvalidArgument("%s holds both %s and %s, which are named for the same split.%s%s",
                           scope.Show(top), Printable(splits[i - 1].second->name()),
                           Printable(splits[i].second->name()), OfferPairs(top, scope),
                           OfferSplits(place, scope));
  }
  const auto validation = std::find_if(splits.begin(), splits.end(),
                                       [](const auto& split) { return split.first.starts_with("val"); });
  if (validation != splits.end()) validation->first = "val";
  return splits;
}

}  // namespace

std::string LayoutScope::Show(const Folder& folder) const { return Printable(root.Locate(folder.path)); }

bool LayoutScope::IsKnownClass(const Folder& folder) const {
  return std::ranges::count(known_classes, folder.name()) > 0 ||
         draft.labels.contains({LabelName::Kind::kFolder, std::string(folder.name())});
}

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
    if (images == nullptr || masks == nullptr) return place;
    trees = {images, {masks}, images};
    MaskMatches matches;
    matches.Count(trees, scope.inventory);
    const std::string offer = matches.all == 0 && masks->images > 0
                                  ? OfferPatterns(options.image_tree, options.mask_tree, scope)
                                  : "";
    if (!offer.empty()) {
      return InvalidArgument("%s paired nothing, since no file of %s has the name and place of an image.%s",
                             scope.spell("trees"), scope.Show(*masks), offer);
    }
  }
  for (const Folder* masks : trees.parallel) MarkMasks(*masks, scope.inventory);
  return trees;
}

absl::StatusOr<Place> SeeThroughWrappers(const Place& place, bool may_hold_splits, const LayoutScope& scope) {
  const bool is_free = scope.options.layout == Layout::kAuto;
  // A few loose images, such as a preview, do not count unless a label file may name them.
  const auto is_bare = [&](const Folder& folder) {
    return folder.own_images == 0 ||
           (is_free && scope.options.labels.files.empty() && folder.own_images * 5 < folder.images);
  };
  const auto is_split = [](const Folder* folder) { return SplitOrder(folder->name()) != kNoSplit; };
  Place inner = place;
  for (const Folder* sole = SoleImageFolder(*place.folder); sole != nullptr && is_bare(*inner.folder);
       sole = SoleImageFolder(*inner.folder)) {
    if (may_hold_splits && is_split(sole) && !sole->folders.empty() && sole->own_images == 0)
      return is_free ? inner : place;
    ASSIGN_OR_RETURN(inner, EnterTrees(inner.Enter(sole), scope));
    const std::vector<const Folder*> children = ImageFolders(*inner.folder);
    if (may_hold_splits && children.size() > 1) {
      ASSIGN_OR_RETURN(const SplitFolders splits, NameSplits(inner, scope));
      if (splits.size() > 1) return inner;
    }
    if (!is_free || scope.IsKnownClass(*sole)) break;
    if (inner.tree == place.tree && (children.size() < 2 || !is_bare(*inner.folder))) continue;
    // The folder around frames/ and masks/ names a clip.
    if (inner.tree != place.tree && inner.tree->own_images > 0 && AsciiLower(inner.tree->name()) == "frames")
      break;
    // An append may bring a new class that has folders of its own.
    if (!scope.known_classes.empty() &&
        std::ranges::none_of(children, [&](auto* child) { return scope.IsKnownClass(*child); }))
      break;
    scope.log(absl::StrFormat("looking within %s, since no other folder has images; %s makes it a class",
                              scope.Show(*sole), scope.spell("layout", "classes")));
    return inner;
  }
  return place;
}

absl::StatusOr<std::vector<SplitPlace>> FindSplits(const Folder& top, const LayoutScope& scope) {
  const Folder* start = top.Find(scope.root.start.empty() ? kKaggleImages : scope.root.start);
  if (start == nullptr) start = &top;
  ASSIGN_OR_RETURN(const Place outer, EnterTrees({start}, scope));
  ASSIGN_OR_RETURN(const Place place, SeeThroughWrappers(outer, true, scope));
  ASSIGN_OR_RETURN(const SplitFolders folders, NameSplits(place, scope));
  if (folders.empty()) return std::vector<SplitPlace>{{scope.root.split, place}};
  std::vector<SplitPlace> splits;
  for (const auto& [name, folder] : folders) {
    const Folder* sole = SoleImageFolder(*folder);
    const auto has_that_class = [&](const auto& other) {
      return HoldsClasses(*other.second) && other.second->Find(sole->name()) != nullptr;
    };
    splits.push_back(
        {name, place.Enter(folder), true, sole != nullptr && std::ranges::any_of(folders, has_that_class)});
  }
  const auto ignore = [&](const Folder& folder) {
    scope.log(absl::StrFormat("ignoring the folder %s, which is none of the splits", scope.Show(folder)));
  };
  for (const Folder* folder : outer.folder->folders) {
    if (place.folder != outer.folder && folder->images == 0) ignore(*folder);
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
