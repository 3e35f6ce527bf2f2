#include "packer/input/local/layout/layout.h"

#include "common/base/descriptor.h"
#include "common/base/text.h"
#include "common/format/manifest.h"
#include "packer/input/local/layout/proposal.h"
#include "packer/input/local/layout/shard_samples.h"
#include "packer/input/local/patterns/matched_samples.h"

namespace shardpack {
namespace {

bool HoldsOnlyLooseImages(const Root& root, const Inventory& inventory) {
  uint64_t images = 0, others = 0;
  for (size_t i = root.first_file; i < root.end_file; ++i) {
    const File& file = inventory.files[i];
    if (file.is_image && !ParentOf(root.Inner(file.path())).empty()) return false;
    ++(file.is_image ? images : others);
  }
  return !root.is_webdataset && images > others;
}

// Such as shard-000017 or 00017, but not n01440764.
bool IsShardName(std::string_view name) {
  const size_t digits = name.size() - (name.find_last_not_of("0123456789") + 1);
  const std::string lower = AsciiLower(name);
  const auto has = [&](std::string_view word) { return lower.find(word) != std::string::npos; };
  return digits > 0 && (has("shard") || has("part") || !SplitHint(name).empty() ||
                        (digits >= 3 && !(name[0] == 'n' && digits + 1 == name.size())));
}

// The roots that are one class each, as in a folder of cats.tar and dogs.tar.
std::set<const Root*> FindClassRoots(const InputOptions& options, const Inventory& inventory,
                                     const InputContext& context) {
  std::map<std::string, std::vector<const Root*>> by_split;
  for (const Root& root : inventory.roots) {
    const bool has_images =
        std::any_of(inventory.files.begin() + root.first_file, inventory.files.begin() + root.end_file,
                    [](const File& file) { return file.is_image; });
    if (has_images) by_split[root.split].push_back(&root);
  }
  std::set<const Root*> classes;
  for (const auto& [split, roots] : by_split) {
    const auto all = [&roots = roots](const auto& test) {
      return std::all_of(roots.begin(), roots.end(), test);
    };
    if (roots.size() < 2 || !all([&](const Root* root) { return HoldsOnlyLooseImages(*root, inventory); }))
      continue;
    const bool look_like_classes =
        all([](const Root* root) { return root->is_found || IsWordNetId(root->name); }) &&
        !all([](const Root* root) { return IsShardName(root->name); });
    if (options.layout == Layout::kClasses || (options.layout == Layout::kAuto && look_like_classes)) {
      classes.insert(roots.begin(), roots.end());
    }
    if (options.layout != Layout::kAuto || !options.labels.files.empty()) continue;
    context.log(
        look_like_classes
            ? absl::StrFormat("taking %s and the others as one class each; %s packs them without labels",
                              Printable(roots[0]->location), context.spell("layout", "flat"))
            : absl::StrFormat("taking %s and the others as unlabelled; %s makes each one a class",
                              Printable(roots[0]->location), context.spell("layout", "classes")));
  }
  return classes;
}

// Tells whether the manifest beside a tar lists it. It caches the last manifest, as tars come in thousands.
class ManifestBeside {
 public:
  bool Names(const std::string& tar) {
    const size_t name = tar.rfind('/') + 1;
    const std::string path = tar.substr(0, name) + std::string(kManifestName);
    if (path != path_) text_ = ReadFile(path, kMaxManifestBytes).value_or("");
    path_ = path;
    return text_.find(JsonString(tar.substr(name))) != std::string::npos;
  }

 private:
  std::string path_, text_;
};

// Says, once for all tars, which class names are lost by reading them as WebDataset.
void ReportLostClasses(const InputOptions& options, const Inventory& inventory, const InputContext& context) {
  if (!options.labels.files.empty()) return;
  ManifestBeside manifest;
  for (const Root& root : inventory.roots) {
    if (!root.is_webdataset) continue;
    std::set<std::string_view> folders;
    bool has_labels = false, is_ours = false;
    for (size_t i = root.first_file; i < root.end_file; ++i) {
      const File& file = inventory.files[i];
      if (file.is_image && folders.size() < 2) folders.insert(ParentOf(file.path()));
      has_labels |= file.number >= 0;
      is_ours |= file.name().ends_with(".shardpack.json");
    }

    if (has_labels && options.labels.classes.empty() && (is_ours || manifest.Names(root.location))) {
      return context.log(
          absl::StrFormat("warning: %s is a shard of a dataset, whose class names and paths are not read "
                          "from it; give the dataset's folder as the source, or add %s to keep the names",
                          Printable(root.location), context.spell("classes", "DATASET")));
    }
    if (folders.size() > 1 && options.layout == Layout::kAuto) {
      return context.log(
          absl::StrFormat("taking %s as WebDataset, so its folders are no classes; %s makes them classes",
                          Printable(root.location), context.spell("layout", "classes")));
    }
  }
}

absl::Status AddDetectedSamples(const InputOptions& options, const std::vector<std::string>& known_classes,
                                Inventory& inventory, Draft& draft, const InputContext& context) {
  std::set<std::pair<std::string, std::string>> proposed;
  const auto split_named = [&](const std::string& name, const std::string& shown) -> Split& {
    Split& split = draft.splits[name];
    split.name = name;
    if (split.catalog.size() == 0) split.shown = shown;
    return split;
  };
  ReportLostClasses(options, inventory, context);
  const std::set<const Root*> class_roots = FindClassRoots(options, inventory, context);
  for (const Root& root : inventory.roots) {
    if (root.is_webdataset || options.layout == Layout::kWebDataset) {
      AddShardSamples(root, inventory, split_named(root.split, Printable(root.location)), draft);
      proposed.emplace("layout", "webdataset");
      continue;
    }
    const Tree tree(root, inventory);
    const LayoutScope scope{options,       root,  inventory, context.log, context.spell, context.invocation,
                            known_classes, draft, proposed};
    std::optional<std::string> sole_class;
    if (class_roots.contains(&root)) sole_class = root.name;
    ASSIGN_OR_RETURN(const auto splits, FindSplits(tree.top(), scope));
    for (const SplitPlace& found : splits) {
      Split& split = split_named(found.name, scope.Show(*found.place.folder));
      RETURN_IF_ERROR(AddProposedSamples(found, sole_class, scope, split, draft));
      if (found.name.empty() && split.catalog.size() == 0) draft.splits.erase("");
    }
  }
  draft.patterns = JoinProposals(proposed);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Draft> LayOut(const InputOptions& options, const std::vector<std::string>& known_classes,
                             Inventory& inventory, const InputContext& context) {
  Draft draft;
  RETURN_IF_ERROR(options.files.empty()
                      ? AddDetectedSamples(options, known_classes, inventory, draft, context)
                      : AddPatternSamples(options, inventory, draft, context));
  Examples odd_labels;
  for (const File& file : inventory.files) {
    if (file.fate == Fate::kUsed && file.number == File::kNoNumber && file.name().ends_with(".cls"))
      odd_labels.Add(file.path());
  }
  if (odd_labels.count() > 0)
    context.log("taking no label from " + odd_labels.List() +
                ", since a .cls file must hold one whole number");

  std::erase_if(draft.splits, [&](const auto& entry) {
    const auto& [name, split] = entry;
    if (split.catalog.size() == 0 && !name.empty())
      context.log(split.shown + " holds no images, so there is no such split");
    return split.catalog.size() == 0;
  });
  if (draft.splits.empty()) {
    for (const std::string& line : inventory.DescribeIgnored()) context.log(line);
    const Root& root = inventory.roots.front();
    if (options.layout == Layout::kClasses && std::ranges::any_of(inventory.files, &File::is_image)) {
      return NotFound("%s holds no images in class folders.%s", Printable(root.location),
                      context.invocation.Offer("To pack them without labels", {{"layout", "flat"}}));
    }
    const auto has = [&](std::string_view extension) {
      return std::ranges::any_of(inventory.files,
                                 [&](const File& file) { return file.name().ends_with(extension); });
    };
    if (has(".npy")) {
      Invocation::Options patterns = {{"files", "{path}.npy"}};
      if (has(".txt")) patterns.emplace_back("field", "txt={path}.txt");
      return NotFound("%s holds no images.%s", Printable(root.location),
                      context.invocation.Offer("To pack its arrays", patterns));
    }
    if (has(".arrow"))
      return Unsupported(
          "%s holds Arrow files, which cannot be read; open it with datasets.load_from_disk, and write each "
          "split with to_parquet",
          Printable(root.location));
    if (has(".tfrecord"))
      return Unsupported(
          "%s holds TFRecord files, which cannot be read; have img2dataset write the format webdataset, "
          "files or parquet",
          Printable(root.location));
    return NotFound("%s holds no images%s", Printable(root.location),
                    root.is_archive ? " or WebDataset samples; check that it is the right archive"
                                    : "; give a folder with one folder of images for each class");
  }
  if (draft.splits.size() > 1 && draft.splits.contains("")) {
    return InvalidArgument(
        "%s is a split, but %s belongs to none; name it train, val or test, or pack it on its own",
        draft.splits.begin()->second.shown, draft.splits[""].shown);
  }
  return draft;
}

}  // namespace shardpack
