#include "packer/input/local/layout/proposal.h"

#include "common/base/text.h"
#include "packer/input/local/layout/mirror.h"
#include "packer/input/local/patterns/matched_samples.h"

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

  absl::Status Run(const SplitPlace& found, const std::optional<std::string>& sole_class) {
    split_folder_ = found.is_own_folder ? found.place.folder : nullptr;
    ASSIGN_OR_RETURN(top_, EnterTrees(found.place, scope_));
    if (found.is_own_folder && !found.has_sole_class) {
      ASSIGN_OR_RETURN(top_, SeeThroughWrappers(top_, false, scope_));
    }
    shown_ = scope_.Show(*found.place.folder);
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
    if (layout_ == Layout::kClasses) TakeClassFolders();
    RETURN_IF_ERROR(DecideCompanions());
    for (const Leaf& leaf : leaves_) RETURN_IF_ERROR(AddSamples(leaf, sole_class));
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

  // True for val/images/, for images/train2017/, and for the folders that img2dataset numbers.
  bool HoldsNoClasses(const Folder& top) const {
    std::set<std::string_view> tables;
    for (uint32_t i = top.first_file; i < top.end_file; ++i) {
      if (files_[i].name().ends_with(".parquet")) tables.insert(StemOf(files_[i].name()));
    }
    const auto is_shard = [&](const Folder* folder) {
      return folder->images == 0 || (IsDigits(folder->name()) && tables.contains(folder->name()));
    };
    if (std::ranges::all_of(top.folders, is_shard)) return true;
    const Folder* sole = SoleImageFolder(top);
    if (sole == nullptr || scope_.IsKnownClass(*sole)) return false;
    if (&top == split_folder_ && sole->name() == top.name()) return true;
    if (IsImageTreeName(sole->name())) return top.folders.size() == 1 || sole->own_images > 0;
    // A class may be called "train", and an append may bring it.
    return top.folders.size() == 1 && scope_.known_classes.empty() && WordsOf(sole->name()).size() == 1 &&
           !SplitHint(sole->name()).empty();
  }

  absl::Status GuessLayout() {
    const Folder& top = *top_.folder;
    const uint64_t below = top.images - top.own_images;
    layout_ = below == 0 ? Layout::kFlat : Layout::kClasses;
    if (below == 0) return absl::OkStatus();
    if (top.own_images > below && options_.labels.files.empty()) {
      return InvalidArgument("%s has %s of its own, and only %s in folders.%s%s", shown_,
                             Quantity(top.own_images, "image"), FormatCount(below),
                             scope_.Offer("To pack all of them without labels", "layout", "flat"),
                             scope_.Offer("To pack just the folders, as classes", "layout", "classes"));
    }
    // Loose images may be those that a label file names.
    if (HoldsNoClasses(top) ||
        (top.own_images > 0 && !options_.labels.files.empty() && split_.name.empty()) ||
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
      return InvalidArgument("%s holds folders of numbered images, which could be clips or classes.%s%s%s",
                             scope_.Show(top), scope_.Offer("For clips", "layout", "clips"),
                             scope_.Offer("For classes", "layout", "classes"),
                             scope_.Offer("For single images without labels", "layout", "flat"));
    }
    return absl::OkStatus();
  }

  void TakeClassFolders() {
    const Folder& top = *top_.folder;
    for (const Folder* folder : top.folders)
      split_.class_folders.emplace(folder->name(), scope_.Show(*folder));
    if (top.own_images > 0) leaves_.erase(leaves_.begin());
    for (uint32_t i = top.first_file; i < top.end_file; ++i) {
      if (files_[i].is_image) files_[i].fate = Fate::kOutsideClasses;
    }
  }

  // Masks and sidecars join their images only if most images of the split have them.
  absl::Status DecideCompanions() {
    uint64_t images = 0;
    Examples masks, sidecars;
    for (const Leaf& leaf : leaves_) {
      images += leaf.place.folder->own_images;
      for (const Companions& found : FindCompanions(leaf.place, scope_.inventory)) {
        if (found.are_parallel()) continue;
        for (const uint32_t file : found.files)
          (found.are_masks() ? masks : sidecars).Add(files_[file].path());
      }
    }
    const bool mostly_paired = masks.count() > 0 && masks.count() * 9 >= images * 4;
    pairs_ = options_.pairs.value_or(mostly_paired);
    if (!options_.pairs && mostly_paired && layout_ == Layout::kClasses) {
      return InvalidArgument("in %s, %s could be masks of the images beside them or images of their own.%s%s",
                             shown_, masks.List(), scope_.Offer("If they are masks", "pairs", "yes"),
                             scope_.Offer("If not", "pairs", "no"));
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

  // Null if the leaf's samples have no class folder.
  const Folder* ClassFolderOf(const Leaf& leaf) const {
    // Clips get a label only from a layout of CLASS/CLIP/frames, as in action recognition datasets.
    const bool holds_clips =
        layout_ == Layout::kClips && leaf.branch != leaf.place.folder && leaf.place.tree == nullptr;
    return layout_ == Layout::kClasses || holds_clips ? leaf.branch : nullptr;
  }

  // The pattern for the leaf's images, or for the files of a `parallel` folder, without the end of the name.
  std::string PatternFor(const Leaf& leaf, const Folder* parallel) const {
    const auto inner = [&](const Folder* folder) {
      return folder == nullptr ? "" : scope_.root.Inner(folder->path);
    };
    const std::string_view top = inner(top_.folder), tree = inner(leaf.place.tree),
                           class_folder = inner(ClassFolderOf(leaf));
    const auto describe = [&](std::string_view path, size_t from, bool is_literal) {
      std::string pattern;
      for (size_t end = from; end < path.size();) {
        const std::string_view folder = path.substr(0, end = std::min(path.find('/', end + 1), path.size()));
        const std::string name = Pattern::Quote(BaseName(folder));
        pattern += is_literal                                     ? name
                   : folder == inner(split_folder_)               ? "{split:" + name + "}"
                   : folder == class_folder                       ? "{class}"
                   : folder.size() > top.size() && folder != tree ? "*"
                                                                  : name;
        pattern += '/';
      }
      return pattern;
    };
    const std::string_view fixed = std::max({top, tree, class_folder});
    if (parallel == nullptr) return describe(fixed, 0, false) + "{path}";
    std::string_view other = inner(parallel), shared = tree;
    other.remove_suffix(leaf.place.folder->path.size() - leaf.place.tree->path.size());
    while (!shared.empty() && !other.starts_with(std::string(shared) + "/")) shared = ParentOf(shared);
    return describe(shared, 0, false) + describe(other, shared.size(), true) +
           describe(fixed, tree.size(), false) + "{path}";
  }

  bool IsWanted(const Companions& found) const {
    if (found.are_parallel()) return found.are_masks() || options_.sidecars != false;
    return found.are_masks() ? pairs_ : sidecars_;
  }

  absl::Status AddSamples(const Leaf& leaf, const std::optional<std::string>& sole_class) {
    const std::string images = PatternFor(leaf, nullptr) + ".*";
    std::vector<std::string> fields;
    for (const Companions& found : FindCompanions(leaf.place, scope_.inventory)) {
      if (!IsWanted(found)) continue;
      fields.push_back(
          (found.are_masks() ? "mask=" : "*=") +
          PatternFor(leaf, found.are_parallel() ? leaf.place.parallel[found.parallel] : nullptr) +
          found.ending);
    }
    ASSIGN_OR_RETURN(const Patterns patterns, Patterns::Parse({images}, fields));
    const std::vector<uint32_t> files = leaf.place.Files();
    ASSIGN_OR_RETURN(const FileMatches matches, FileMatches::Find(patterns, files, scope_.inventory));
    AddMatchedSamples(
        matches,
        {[&](const FileMatches::Sample&) -> Split& { return split_; }, sole_class, layout_ == Layout::kClips,
         [&](std::string_view) { return leaf.place.tree == leaf.place.folder; }},
        scope_.inventory, draft_);
    if (sole_class || layout_ == Layout::kClips)
      scope_.proposed.emplace("layout", sole_class ? "classes" : "clips");
    if (sole_class) return absl::OkStatus();
    scope_.proposed.emplace("files", images);
    for (const std::string& field : fields) scope_.proposed.emplace("field", field);
    return absl::OkStatus();
  }

  const LayoutScope& scope_;
  const InputOptions& options_;
  std::deque<File>& files_;
  Split& split_;
  Draft& draft_;

  const Folder* split_folder_ = nullptr;
  Place top_;
  std::string shown_;
  std::vector<Leaf> leaves_;
  Layout layout_ = Layout::kAuto;
  bool pairs_ = false, sidecars_ = false;
};

}  // namespace

absl::Status AddProposedSamples(const SplitPlace& found, const std::optional<std::string>& sole_class,
                                const LayoutScope& scope, Split& split, Draft& draft) {
  return SplitLayout(scope, split, draft).Run(found, sole_class);
}

Invocation::Options JoinProposals(const std::set<std::pair<std::string, std::string>>& proposed) {
  constexpr std::string_view kStart = "{split:";
  std::map<std::tuple<std::string, std::string, std::string>, std::string> splits;
  for (const auto& [option, text] : proposed) {
    const size_t start = std::min(text.find(kStart), text.size()),
                 end = std::min(text.find("}/", start), text.size());
    const size_t first = std::min(start + kStart.size(), end);
    std::string& names = splits[{option, text.substr(0, first), text.substr(end)}];
    names += (names.empty() ? "" : ",") + text.substr(first, end - first);
  }
  Invocation::Options options;
  for (const auto& [parts, names] : splits)
    options.emplace_back(std::get<0>(parts), std::get<1>(parts) + names + std::get<2>(parts));
  std::ranges::stable_sort(options, {}, [](const auto& option) {
    return std::pair(option.first != "files",
                     option.first == "files" ? -std::ssize(option.second) : std::ssize(option.second));
  });
  return options;
}

std::string OfferSplits(const Place& place, const LayoutScope& scope) {
  std::set<std::pair<std::string, std::string>> proposed;
  const Log quiet = [](const std::string&) {};
  for (const Folder* folder : place.folder->folders) {
    // Where a split's own layout is in doubt, its folders count as classes and its masks as masks.
    for (const bool settles_doubts : {false, true}) {
      InputOptions options = scope.options;
      if (settles_doubts) std::tie(options.layout, options.pairs) = std::pair(Layout::kClasses, true);
      Draft draft;
      const LayoutScope trial{options,          scope.root,          scope.inventory, quiet,   scope.spell,
                              scope.invocation, scope.known_classes, draft,           proposed};
      if (AddProposedSamples({"split", place.Enter(folder), true}, std::nullopt, trial, draft.splits["split"],
                             draft)
              .ok())
        break;
    }
  }
  return scope.invocation.Offer("If every folder is a split", JoinProposals(proposed));
}

}  // namespace shardpack
