#include "packer/input/local/layout/places.h"

#include "common/base/text.h"
#include "packer/input/local/layout/mirror.h"

namespace shardpack {
namespace {

bool IsMaskTreeName(std::string_view name) {
  return IsOneOf(AsciiLower(name), {"masks", "mask", "annotations", "annotation", "labels", "label", "gt",
                                    "segmentations", "segmentation", "segmentationclass", "captions"});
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

}  // namespace

std::string LayoutScope::Show(const Folder& folder) const { return Printable(root.Locate(folder.path)); }

bool LayoutScope::IsKnownClass(const Folder& folder) const {
  return std::ranges::count(known_classes, folder.name()) > 0 ||
         draft.labels.contains({LabelName::Kind::kFolder, std::string(folder.name())});
}

bool IsImageTreeName(std::string_view name) {
  return IsOneOf(AsciiLower(name), {"images", "image", "imgs", "img", "frames", "jpegimages"});
}

std::vector<std::string> WordsWithout(std::string_view name, bool (*is_dropped)(std::string_view)) {
  std::vector<std::string> words = WordsOf(name);
  std::erase_if(words, is_dropped);
  return words;
}

std::vector<const Folder*> ImageFolders(const Folder& folder) {
  std::vector<const Folder*> found = folder.folders;
  std::erase_if(found, [](const Folder* child) { return child->images == 0; });
  return found;
}

const Folder* SoleImageFolder(const Folder& folder) {
  const std::vector<const Folder*> found = ImageFolders(folder);
  return found.size() == 1 ? found[0] : nullptr;
}

std::string OfferPairs(const Folder& top, const LayoutScope& scope) {
  const std::vector<const Folder*> folders = ImageFolders(top);
  const auto holds_masks = [](const Folder* folder) { return SuggestsMasks(folder->name()); };
  const auto masks = std::ranges::find_if(folders, holds_masks),
             images = std::ranges::find_if_not(folders, holds_masks);
  return masks == folders.end() || images == folders.end()
             ? ""
             : OfferPatterns((*images)->name(), (*masks)->name(), scope);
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

}  // namespace shardpack
