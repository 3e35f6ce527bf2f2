#include "packer/input/local/layout/split_folders.h"

#include "common/base/text.h"
#include "packer/input/local/files/roots.h"
#include "packer/input/local/layout/mirror.h"
#include "packer/input/local/layout/proposal.h"

namespace shardpack {
namespace {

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
    return WordsWithout(split.second->name(), [](std::string_view word) { return !SplitHint(word).empty(); });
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
