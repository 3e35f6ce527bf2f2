#include "packer/input/local/layout/folder_samples.h"

#include "common/base/text.h"
#include "common/format/index.h"

namespace shardpack {
namespace {

// A folder with images of its own.
struct Leaf {
  Place place;
  const Folder* branch = nullptr;  // The split's top-level folder that contains it, or is it.
};

bool IsFrameName(std::string_view name) {
  std::string stem = AsciiLower(StemOf(name));
  if (stem.starts_with("frame")) stem.erase(0, stem.find_first_not_of("frame_-"));
  return IsDigits(stem);
}

class SplitLayout {
 public:
  SplitLayout(const LayoutScope& scope, Split& split, Draft& draft)
      : scope_(scope), options_(scope.options), files_(scope.inventory.files), split_(split), draft_(draft) {}

  absl::Status Run(const Place& place, const std::optional<std::string>& sole_class) {
    ASSIGN_OR_RETURN(top_, EnterTrees(place, scope_));
    shown_ = scope_.Show(*place.folder);
    RETURN_IF_ERROR(Collect(top_, nullptr));
    if (leaves_.empty()) return absl::OkStatus();
    if (!options_.image_tree.empty() &&
        !AnyLeaf([](const Leaf& leaf) { return leaf.place.tree != nullptr; })) {
      scope_.log(absl::StrFormat("%s lacks the folders that %s names, so its images get no masks", shown_,
                                 scope_.spell("trees")));
    }
    layout_ = sole_class ? Layout::kFlat : options_.layout;
    if (options_.layout == Layout::kFlat || options_.layout == Layout::kClips) split_.needs_labels = false;
    if (layout_ == Layout::kAuto) RETURN_IF_ERROR(GuessLayout());
    if (layout_ == Layout::kClasses) RETURN_IF_ERROR(TakeClassFolders());
    RETURN_IF_ERROR(DecideCompanions());
    if (sole_class) split_.class_folders.emplace(*sole_class, shown_);
    for (const Leaf& leaf : leaves_) AddSamples(leaf, sole_class ? FolderLabel(*sole_class) : LabelOf(leaf));
    if (masks_ > 0 && without_mask_.count() > 0) {
      scope_.log(absl::StrFormat("%s: packing %s without a mask: %s", shown_,
                                 Quantity(without_mask_.count(), "image"), without_mask_.List()));
    }
    return absl::OkStatus();
  }

 private:
  template <typename Test>
  bool AnyLeaf(const Test& test) const {
    return std::any_of(leaves_.begin(), leaves_.end(), test);
  }

  absl::Status Collect(const Place& place, const Folder* branch) {
    RETURN_IF_ERROR(place.folder->status);
    for (const Folder* other : place.parallel) RETURN_IF_ERROR(other->status);
    if (place.folder->own_images > 0) leaves_.push_back({place, branch});
    for (const Folder* child : place.folder->folders) {
      ASSIGN_OR_RETURN(const Place inner, EnterTrees(place.Enter(child), scope_));
      RETURN_IF_ERROR(Collect(inner, branch != nullptr ? branch : child));
    }
    return absl::OkStatus();
  }

  absl::Status GuessLayout() {
    const Folder& top = *top_.folder;
    const uint64_t below = top.images - top.own_images;
    layout_ = below == 0 ? Layout::kFlat : Layout::kClasses;
    if (below == 0) return absl::OkStatus();
    if (top.own_images > below && options_.labels.files.empty()) {
      return InvalidArgument(
          "%s has %s of its own, and only %s in folders; add %s to pack all of them without labels, or %s to "
          "pack just the folders, as classes",
          shown_, Quantity(top.own_images, "image"), FormatCount(below), scope_.spell("layout", "flat"),
          scope_.spell("layout", "classes"));
    }
    // The layout is flat for a wrapper such as val/images/, or for loose images that a label file may name.
    const Folder* sole = SoleImageFolder(top);
    const bool is_wrapped = !split_.name.empty() && sole != nullptr && IsImageTreeName(sole->name()) &&
                            (top.folders.size() == 1 || sole->own_images > 0);
    if (is_wrapped || (top.own_images > 0 && !options_.labels.files.empty() && split_.name.empty()) ||
        top.own_images > below) {
      layout_ = Layout::kFlat;
      return absl::OkStatus();
    }

    const auto is_no_clip = [&](const Leaf& leaf) {
      const Folder& folder = *leaf.place.folder;
      return leaf.place.tree == nullptr ||
             std::any_of(files_.begin() + folder.first_file, files_.begin() + folder.end_file,
                         [](const File& file) { return file.is_image && !IsFrameName(file.name()); });
    };
    if (AnyLeaf(is_no_clip)) return absl::OkStatus();
    if (IsOneOf(AsciiLower(leaves_[0].place.tree->name()), {"frames", "jpegimages"})) {
      layout_ = Layout::kClips;
      scope_.log(absl::StrFormat("%s: packing each folder of frames as one clip; %s packs single frames",
                                 shown_, scope_.spell("layout", "flat")));
    } else if (top_.tree != nullptr) {
      return InvalidArgument(
          "%s holds folders of numbered images, which could be clips or classes; add %s, %s or %s",
          scope_.Show(top), scope_.spell("layout", "clips"), scope_.spell("layout", "classes"),
          scope_.spell("layout", "flat"));
    }
    return absl::OkStatus();
  }

  absl::Status TakeClassFolders() {
    const Folder& top = *top_.folder;
    for (const Folder* folder : top.folders)
      split_.class_folders.emplace(folder->name(), scope_.Show(*folder));
    if (top.own_images > 0) leaves_.erase(leaves_.begin());
    for (uint32_t i = top.first_file; i < top.end_file; ++i) {
      if (files_[i].is_image) files_[i].fate = Fate::kOutsideClasses;
    }
    const Folder* sole = SoleImageFolder(top);
    if (sole == nullptr || sole->own_images > 0 || sole->folders.size() < 2 ||
        leaves_[0].place.tree != nullptr || !options_.labels.files.empty())
      return absl::OkStatus();
    if (top.folders.size() > 1 && options_.layout == Layout::kAuto) {
      return InvalidArgument(
          "%s is the only folder with images; if the folders in it are the classes, pack it instead, and "
          "otherwise add %s",
          scope_.Show(*sole), scope_.spell("layout", "classes"));
    }
    scope_.log(absl::StrFormat("%s is the only class; if the folders in it are the classes, pack it instead",
                               scope_.Show(*sole)));
    return absl::OkStatus();
  }

  // Masks and sidecars join their images only if most images of the split have them.
  absl::Status DecideCompanions() {
    uint64_t images = 0;
    Examples masks, sidecars;
    for (const Leaf& leaf : leaves_) {
      images += leaf.place.folder->own_images;
      for (const Companion& companion : FindCompanions(leaf.place, scope_.inventory)) {
        if (companion.kind == Companion::Kind::kMaskBeside) masks.Add(files_[companion.file].path());
        if (companion.kind == Companion::Kind::kSidecarBeside) sidecars.Add(files_[companion.file].path());
      }
    }
    const bool mostly_paired = masks.count() > 0 && masks.count() * 9 >= images * 4;
    pairs_ = options_.pairs.value_or(mostly_paired);
    if (!options_.pairs && mostly_paired && layout_ == Layout::kClasses) {
      return InvalidArgument(
          "in %s, %s could be masks of the images beside them or images of their own; add %s or %s", shown_,
          masks.List(), scope_.spell("pairs", "yes"), scope_.spell("pairs", "no"));
    }
    if (!options_.pairs && masks.count() > 0) {
      scope_.log(pairs_ ? absl::StrFormat("%s: packing %s as masks; %s makes them samples of their own",
                                          shown_, masks.List(), scope_.spell("pairs", "no"))
                        : absl::StrFormat("%s: packing %s as images of their own; %s makes them masks",
                                          shown_, masks.List(), scope_.spell("pairs", "yes")));
    }
    if (pairs_) images -= std::min(images, masks.count());
    sidecars_ = options_.sidecars.value_or(layout_ != Layout::kClasses || sidecars.count() * 2 > images);
    if (!options_.sidecars && !sidecars_ && sidecars.count() > 0) {
      scope_.log(absl::StrFormat("%s: ignoring %s, since most images have no such file; %s packs them",
                                 shown_, sidecars.List(), scope_.spell("sidecars", "yes")));
    }
    return absl::OkStatus();
  }

  int32_t FolderLabel(std::string_view name) {
    return draft_.labels.Number({LabelName::Kind::kFolder, std::string(name)});
  }

  int32_t LabelOf(const Leaf& leaf) {
    if (layout_ == Layout::kClasses) return FolderLabel(leaf.branch->name());
    // Clips get a label only from a layout of CLASS/CLIP/frames, as in action recognition datasets.
    if (layout_ != Layout::kClips || leaf.branch == nullptr || leaf.branch == leaf.place.folder ||
        leaf.place.tree != nullptr)
      return kNoLabel;
    split_.class_folders.emplace(leaf.branch->name(), scope_.Show(*leaf.branch));
    return FolderLabel(leaf.branch->name());
  }

  bool IsWanted(const Companion& companion) const {
    switch (companion.kind) {
      case Companion::Kind::kMaskBeside:
        return pairs_;
      case Companion::Kind::kSidecarBeside:
        return sidecars_;
      case Companion::Kind::kParallelSidecar:
        return options_.sidecars != false;
      default:
        return true;
    }
  }

  void AddSamples(const Leaf& leaf, int32_t label) {
    const Folder& folder = *leaf.place.folder;
    std::vector<Companion> companions = FindCompanions(leaf.place, scope_.inventory);
    std::erase_if(companions, [&](const Companion& companion) { return !IsWanted(companion); });
    for (const Companion& companion : companions) {
      if (companion.kind == Companion::Kind::kMaskBeside) files_[companion.file].fate = Fate::kMaskAlone;
    }
    std::vector<uint32_t> images;
    for (uint32_t i = folder.first_file; i < folder.end_file; ++i) {
      if (files_[i].is_image && files_[i].fate == Fate::kOpen) images.push_back(i);
    }

    std::vector<Catalog::Member> members;
    if (layout_ == Layout::kClips) {
      std::sort(images.begin(), images.end(),
                [&](uint32_t a, uint32_t b) { return NaturalLess(files_[a].name(), files_[b].name()); });
      for (size_t frame = 0; frame < images.size(); ++frame)
        AddMembers(images[frame], absl::StrFormat("%06d.", frame), companions, members);
      std::string_view path = folder.path;
      if (&folder == leaf.place.tree && !ParentOf(path).empty()) path = ParentOf(path);
      split_.catalog.Add(scope_.inventory.paths.View(path.empty() ? scope_.root.name : path), label, members);
      return;
    }
    for (const uint32_t image : images) {
      members.clear();
      AddMembers(image, "", companions, members);
      const auto cls = std::find_if(members.begin(), members.end(), [&](const auto& member) {
        return files_[member.file].number >= 0 && draft_.fields[member.field].name == "cls";
      });
      const int32_t own =
          label == kNoLabel && cls != members.end()
              ? draft_.labels.Number({LabelName::Kind::kPosition, std::to_string(files_[cls->file].number)})
              : label;
      split_.catalog.Add(files_[image].path(), own, members);
    }
  }

  // Adds an image and its companions. If two map to the same field, the second is skipped and reported later.
  void AddMembers(uint32_t image, const std::string& prefix, const std::vector<Companion>& companions,
                  std::vector<Catalog::Member>& members) {
    const size_t first = members.size();
    const auto add = [&](uint32_t file, const Field& field) {
      const uint32_t number = draft_.fields.Number(field);
      if (std::any_of(members.begin() + first, members.end(),
                      [&](const auto& member) { return member.field == number; }))
        return;
      members.push_back({file, number});
      files_[file].fate = Fate::kUsed;
    };
    add(image, {Field::Role::kImage, prefix});
    bool has_mask = false;
    for (auto companion = std::lower_bound(companions.begin(), companions.end(), Companion{image});
         companion != companions.end() && companion->image == image; ++companion) {
      const std::string_view name = files_[companion->file].name();
      has_mask |= companion->is_mask();
      add(companion->file,
          companion->is_mask()
              ? Field{Field::Role::kMask, prefix + "mask."}
              : Field{Field::Role::kOther,
                      prefix + AsFieldName(name.substr(name.size() - companion->field_bytes))});
    }
    masks_ += has_mask;
    if (!has_mask) without_mask_.Add(files_[image].path());
    if (members.size() > 1) split_.needs_labels = false;
  }

  const LayoutScope& scope_;
  const InputOptions& options_;
  std::deque<File>& files_;
  Split& split_;
  Draft& draft_;

  Place top_;
  std::string shown_;
  std::vector<Leaf> leaves_;
  Layout layout_ = Layout::kAuto;
  bool pairs_ = false, sidecars_ = false;
  uint64_t masks_ = 0;
  Examples without_mask_;
};

}  // namespace

absl::Status AddFolderSamples(const Place& top, const std::optional<std::string>& sole_class,
                              const LayoutScope& scope, Split& split, Draft& draft) {
  return SplitLayout(scope, split, draft).Run(top, sole_class);
}

}  // namespace shardpack
