#include "packer/source/image_folder.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/index.h"
#include "packer/source/listing.h"

namespace shardpack {
namespace {

// On a network mount, listing is all round trips.
constexpr int kFoldersAtOnce = 16;

struct SplitFolder {
  int order = 0;  // Training first, since its classes set the labels.
  std::string name, folder;
};

absl::StatusOr<std::vector<SplitFolder>> FindSplits(const std::string& root, const Listing& top) {
  static const std::vector<std::string> kNames = {"train", "val", "valid", "validation", "test"};
  std::vector<SplitFolder> splits;
  for (const std::string& folder : top.folders) {
    const auto name = std::find(kNames.begin(), kNames.end(), AsciiLower(folder));
    if (name != kNames.end()) splits.push_back({static_cast<int>(name - kNames.begin()), *name, folder});
  }
  std::stable_sort(splits.begin(), splits.end(),
                   [](const auto& a, const auto& b) { return a.order < b.order; });
  if (splits.size() == 1) {
    // Among other folders, a lone "train" is a class, as it is in many sets of vehicles.
    ASSIGN_OR_RETURN(const Listing inside, ListFolder(JoinPath(root, splits[0].folder)));
    const bool holds_only_folders =
        !inside.folders.empty() && std::none_of(inside.files.begin(), inside.files.end(), HasImageExtension);
    if (top.folders.size() > 1 || !holds_only_folders) splits.clear();
  }
  for (size_t i = 1; i < splits.size(); ++i) {
    if (splits[i].order != splits[i - 1].order) continue;
    return InvalidArgument("%s holds both %s and %s; rename one, or pack each on its own", Printable(root),
                           splits[i - 1].folder, splits[i].folder);
  }
  const auto validation =
      std::find_if(splits.begin(), splits.end(), [](const auto& s) { return s.name.starts_with("val"); });
  if (validation != splits.end()) validation->name = "val";
  return splits;
}

class Scanner {
 public:
  Scanner(std::string root, const std::vector<std::string>& known_classes, Log log)
      : root_(std::move(root)), log_(std::move(log)) {
    tree_.classes = known_classes;
    for (size_t label = 0; label < known_classes.size(); ++label)
      labels_.emplace(known_classes[label], label);
  }

  absl::StatusOr<SourceTree> Scan() {
    ASSIGN_OR_RETURN(const Listing top, ListFolder(root_));
    ASSIGN_OR_RETURN(const std::vector<SplitFolder> splits, FindSplits(root_, top));
    if (splits.empty()) {
      RETURN_IF_ERROR(ScanSplit({}, top));
    } else {
      CountLoose(top);
    }
    for (const std::string& folder : top.folders) {
      if (splits.empty() ||
          std::any_of(splits.begin(), splits.end(), [&](const auto& s) { return s.folder == folder; }))
        continue;
      log_(absl::StrFormat("ignoring the folder %s, which is none of the splits",
                           Printable(JoinPath(root_, folder))));
    }
    for (const SplitFolder& split : splits) {
      ASSIGN_OR_RETURN(const Listing listing, ListFolder(JoinPath(root_, split.folder)));
      RETURN_IF_ERROR(ScanSplit(split, listing));
    }
    if (tree_.splits.empty()) {
      return NotFound("%s holds no images; give a folder with one folder of images for each class",
                      Printable(root_));
    }
    return std::move(tree_);
  }

 private:
  absl::Status ScanSplit(const SplitFolder& split, const Listing& listing) {
    const std::string shown = Printable(JoinPath(root_, split.folder));
    Catalog catalog;
    if (listing.folders.empty()) {
      AddFiles(split.folder, listing, kNoLabel, catalog);
      if (catalog.size() > 0) log_(shown + " has no class folders, so its images get no labels");
    } else {
      CountLoose(listing);
      RETURN_IF_ERROR(ScanClasses(split.folder, listing.folders, catalog));
    }
    if (catalog.size() > 0) {
      tree_.splits.push_back({split.name, std::move(catalog)});
    } else if (!split.name.empty()) {
      log_(shown + " holds no images, so there is no such split");
    }
    return absl::OkStatus();
  }

  absl::Status ScanClasses(const std::string& parent, const std::vector<std::string>& names,
                           Catalog& catalog) {
    const size_t known = tree_.classes.size();
    for (const std::string& name : names) {
      if (labels_.try_emplace(name, tree_.classes.size()).second) tree_.classes.push_back(ToUtf8(name));
    }
    if (known > 0 && tree_.classes.size() > known) {
      log_(absl::StrFormat(
          "%s has %s that the splits before it lack, such as '%s'; they take the next labels",
          Printable(JoinPath(root_, parent)), Quantity(tree_.classes.size() - known, "class", "classes"),
          Printable(tree_.classes[known])));
    }

    std::mutex mutex;
    std::vector<uint64_t> images(names.size());
    std::vector<std::vector<std::string>> notes(names.size());
    RETURN_IF_ERROR(ParallelFor(names.size(), kFoldersAtOnce, [&](size_t i) {
      const auto note = [&](const std::string& line) { notes[i].push_back(line); };
      return WalkFolder(root_, JoinPath(parent, names[i]), note,
                        [&](const std::string& folder, const Listing& listing) {
                          const std::lock_guard lock(mutex);
                          images[i] += AddFiles(folder, listing, labels_.at(names[i]), catalog);
                        });
    }));
    for (size_t i = 0; i < names.size(); ++i) {
      for (const std::string& line : notes[i]) log_(line);
      if (images[i] > 0 || catalog.size() == 0) continue;
      log_(absl::StrFormat("%s holds no images; its class keeps label %d",
                           Printable(JoinPath(root_, JoinPath(parent, names[i]))), labels_.at(names[i])));
    }
    return absl::OkStatus();
  }

  uint64_t AddFiles(const std::string& folder, const Listing& listing, int32_t label, Catalog& catalog) {
    const size_t before = catalog.size();
    for (const std::string& name : listing.files) {
      if (HasImageExtension(name)) catalog.Add(JoinPath(folder, name), label);
    }
    tree_.ignored.hidden += listing.hidden;
    tree_.ignored.not_images += listing.files.size() - (catalog.size() - before);
    return catalog.size() - before;
  }

  // Files that lie beside the class folders.
  void CountLoose(const Listing& listing) {
    const uint64_t images = std::count_if(listing.files.begin(), listing.files.end(), HasImageExtension);
    tree_.ignored.hidden += listing.hidden;
    tree_.ignored.outside_classes += images;
    tree_.ignored.not_images += listing.files.size() - images;
  }

  const std::string root_;
  const Log log_;
  SourceTree tree_;
  std::map<std::string, int32_t> labels_;
};

}  // namespace

absl::StatusOr<SourceTree> ScanImageFolder(const std::string& root,
                                           const std::vector<std::string>& known_classes, const Log& log) {
  return Scanner(root, known_classes, log).Scan();
}

}  // namespace shardpack
