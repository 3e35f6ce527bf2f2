#include "packer/source/layout/places.h"

#include "common/base/text.h"
#include "packer/source/files/roots.h"

namespace shardpack {
namespace {

bool IsMaskTreeName(std::string_view name) {
  return IsOneOf(AsciiLower(name), {"masks", "mask", "annotations", "labels", "gt", "segmentations",
                                    "segmentationclass", "captions"});
}

bool HasParallelMask(const Place& place, const Inventory& inventory) {
  const std::vector<Companion> companions = FindCompanions(place, inventory);
  return std::any_of(
             companions.begin(), companions.end(),
             [](const Companion& companion) { return companion.kind == Companion::Kind::kParallelMask; }) ||
         std::any_of(place.folder->folders.begin(), place.folder->folders.end(),
                     [&](const Folder* child) { return HasParallelMask(place.Enter(child), inventory); });
}

// Each mask counts as lone until it is packed.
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
  const bool match = HasParallelMask(trees, scope.inventory);
  if (other != nullptr && !match) return place;
  const std::string images = Printable(trees.folder->name()), mask_name = Printable(masks->name());
  if (other != nullptr) {
    return InvalidArgument(
        "%s holds %s and %s, which look like images and their masks, but also %s; add --trees %s,%s to pack "
        "those two as pairs, or --pairs no if all are classes",
        scope.Show(*place.folder), images, mask_name, Printable(other->name()), images, mask_name);
  }
  if (!match) {
    return InvalidArgument(
        "%s holds %s and %s, but no mask has the name of an image; name them alike, or add --pairs no if "
        "these are two classes",
        scope.Show(*place.folder), images, mask_name);
  }
  return trees;
}

using SplitFolders = std::vector<std::pair<std::string, const Folder*>>;

absl::StatusOr<SplitFolders> NameSplits(const Folder& top, const LayoutScope& scope) {
  SplitFolders splits, hinted;
  size_t with_images = 0;
  for (const Folder* folder : top.folders) {
    if (SplitOrder(folder->name()) != kNoSplit) splits.emplace_back(AsciiLower(folder->name()), folder);
    with_images += folder->images > 0;
    if (const std::string hint = SplitHint(folder->name()); folder->images > 0 && !hint.empty())
      hinted.emplace_back(hint, folder);
  }
  const bool hints_differ = std::any_of(hinted.begin(), hinted.end(),
                                        [&](const auto& split) { return split.first != hinted[0].first; });
  if (splits.size() < 2 && hinted.size() == with_images && hints_differ) splits = hinted;
  if (splits.size() == 1) {
    // Among other folders, a lone "train" is a class, as it is in many sets of vehicles.
    const Folder& lone = *splits[0].second;
    if (top.folders.size() > 1 || lone.folders.empty() || lone.own_images > 0) splits.clear();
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

absl::StatusOr<Place> EnterTrees(const Place& place, const LayoutScope& scope) {
  const SourceOptions& options = scope.options;
  if (place.tree != nullptr || options.pairs == false) return place;
  Place trees = place;
  if (options.image_tree.empty()) {
    ASSIGN_OR_RETURN(trees, GuessTrees(place, scope));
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
  // Unpacking an archive often leaves one folder around the splits.
  if (start->folders.size() == 1 && start->own_images == 0) {
    ASSIGN_OR_RETURN(const SplitFolders inner, NameSplits(*start->folders[0], scope));
    if (inner.size() > 1) start = start->folders[0];
  }
  ASSIGN_OR_RETURN(const Place place, EnterTrees({start}, scope));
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
      scope.log(absl::StrFormat("ignoring the folder %s, which is none of the splits", scope.Show(*folder)));
  }
  return splits;
}

}  // namespace shardpack
