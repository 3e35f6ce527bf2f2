#include "packer/input/local/files/roots.h"

#include <unistd.h>

#include <filesystem>

#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/base/text_file.h"
#include "packer/input/local/files/folder_scan.h"
#include "packer/tar/archive_reader.h"
#include "packer/tar/webdataset.h"

namespace shardpack {
namespace {

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string Absolute(const std::string& path) {
  std::error_code error;
  std::string absolute = std::filesystem::absolute(path, error).lexically_normal().string();
  if (absolute.ends_with('/')) absolute.pop_back();
  return absolute;
}

std::string_view WithoutArchiveExtension(std::string_view path) { return ArchiveStem(path).value_or(path); }

absl::StatusOr<Root> Examine(const std::string& location) {
  struct stat facts {};
  if (stat(location.c_str(), &facts) != 0 || access(location.c_str(), R_OK) != 0)
    return SystemError(errno, "open", location);
  const std::string name(BaseName(Absolute(location)));
  if (S_ISDIR(facts.st_mode)) return Root{.location = location, .name = name};
  if (S_ISREG(facts.st_mode) && HasImageExtension(name)) {
    return IoError("%s is a single image; give the folder or archive that holds the images",
                   Printable(location));
  }
  return Root{.location = location,
              .name = std::string(WithoutArchiveExtension(name)),
              .is_archive = true,
              .is_pipe = !S_ISREG(facts.st_mode),
              .bytes = static_cast<uint64_t>(facts.st_size),
              .stamp = StampOf(facts)};
}

std::string_view LastComponents(std::string_view path, int count) {
  std::string_view rest = path;
  for (int i = 0; i < count; ++i) rest = ParentOf(rest);
  return path.substr(std::min(rest.size() + 1, path.size()));
}

// Gives each root a prefix for its source paths: the shortest end of its location that tells the roots apart.
absl::Status SetPrefixes(std::vector<Root>& roots) {
  if (roots.size() < 2) return absl::OkStatus();
  std::map<std::string, Root*> places;
  std::set<std::string_view> stems;
  for (Root& root : roots) {
    const auto [place, is_new] = places.try_emplace(Absolute(root.location), &root);
    if (!is_new) return InvalidArgument("%s is given twice; name each source once", Printable(root.location));
    stems.insert(WithoutArchiveExtension(place->first));
  }
  for (const auto& [place, root] : places) {
    for (std::string_view outer = ParentOf(place); !outer.empty(); outer = ParentOf(outer)) {
      if (!places.contains(std::string(outer))) continue;
      return InvalidArgument("%s lies within the source %s; name only one of them", Printable(root->location),
                             Printable(outer));
    }
  }
  const bool stems_differ = stems.size() == roots.size();
  std::set<std::string> prefixes;
  for (int count = 1; prefixes.size() < roots.size(); ++count) {
    prefixes.clear();
    for (const auto& [place, root] : places) {
      root->prefix = LastComponents(stems_differ ? WithoutArchiveExtension(place) : place, count);
      prefixes.insert(root->prefix);
    }
  }
  return absl::OkStatus();
}

bool IsDevkit(std::string_view name) { return name.starts_with("ILSVRC2012_devkit_t12"); }

// "train" or "val" for the two ImageNet downloads that hold labelled images.
std::string_view ImageNetSplit(std::string_view name) {
  return name == "ILSVRC2012_img_train" ? "train" : name == "ILSVRC2012_img_val" ? "val" : "";
}

// Recognises Kaggle's ImageNet and lists only its images, skipping half a million bounding-box files.
absl::Status FindKaggleTree(Root& root, Inventory& inventory, const Log& log) {
  const bool is_inner = root.name == TopOf(kKaggleImages);
  const std::string_view start = kKaggleImages.substr(is_inner ? root.name.size() + 1 : 0);
  if (!Exists(JoinPath(root.location, start))) return absl::OkStatus();
  root.start = start;
  log(absl::StrFormat("%s is Kaggle's ImageNet, so only %s is packed", Printable(root.location), start));
  const std::string labels = JoinPath(JoinPath(root.location, is_inner ? ".." : ""), kKaggleLabels);
  if (!Exists(labels)) return absl::OkStatus();
  ASSIGN_OR_RETURN(inventory.kaggle_labels, ReadTextFile(labels));
  return absl::OkStatus();
}

// Finds the archives in a listed folder that should be opened. If the folder has no images, that is all of
// them. Otherwise it is those in a split's folder that has no images.
absl::StatusOr<std::vector<Root>> FindArchives(const Root& folder, Inventory& inventory, const Log& log) {
  std::set<std::string_view> tops_with_images;
  std::vector<File*> archives;
  std::multiset<std::string_view> stems;
  for (size_t i = folder.first_file; i < folder.end_file; ++i) {
    File& file = inventory.files[i];
    const std::string_view inner = folder.Inner(file.path());
    if (file.is_image) tops_with_images.insert(TopOf(ParentOf(inner)));
    if (file.is_image || !ArchiveStem(inner)) continue;
    if (IsDevkit(inner)) {
      inventory.devkit = inventory.Locate(file);
      file.fate = Fate::kUsed;
    } else {
      archives.push_back(&file);
      stems.insert(WithoutArchiveExtension(file.path()));
    }
  }
  const auto is_download = [&](const File* file) {
    const std::string_view split = ImageNetSplit(WithoutArchiveExtension(folder.Inner(file->path())));
    return !split.empty() && !tops_with_images.contains(split);
  };
  const bool has_downloads = std::any_of(archives.begin(), archives.end(), is_download);
  std::sort(archives.begin(), archives.end(),
            [](const File* a, const File* b) { return a->path() < b->path(); });

  std::vector<Root> found;
  for (File* file : archives) {
    const std::string_view top = TopOf(ParentOf(folder.Inner(file->path())));
    const bool fills_split = SplitOrder(top) != kNoSplit && !tops_with_images.contains(top);
    if (has_downloads ? !is_download(file) : !tops_with_images.empty() && !fills_split) continue;
    Root& root = found.emplace_back();
    ASSIGN_OR_RETURN(root, Examine(inventory.Locate(*file)));
    const std::string_view stem = WithoutArchiveExtension(file->path());
    root.prefix = stems.count(stem) == 1 ? stem : file->path();
    root.is_found = true;
    if (fills_split) root.split = SplitHint(top);
    if (has_downloads) {
      root.split = ImageNetSplit(root.name);
      root.prefix = JoinPath(folder.prefix, root.split);
    }
    file->fate = Fate::kUsed;
  }
  if (found.empty() && !archives.empty()) {
    log(absl::StrFormat(
        "%s holds images, so the pack ignores its %s; to pack archives, name them as the sources",
        Printable(folder.location), Quantity(archives.size(), "archive")));
  }
  return found;
}

// Assigns splits by name, so that train.zip and test.zip, or train/a.tar and val/b.tar, are not merged.
absl::Status SetSplitsByName(Inventory& inventory, const Invocation& invocation) {
  std::vector<std::pair<Root*, std::string>> hinted;
  std::vector<const Root*> others;
  std::set<std::string> hints;
  for (Root& root : inventory.roots) {
    const auto first = inventory.files.begin() + root.first_file,
               end = inventory.files.begin() + root.end_file;
    if (!root.is_archive && std::none_of(first, end, [](const File& file) { return file.is_image; }))
      continue;
    const std::string parent(BaseName(ParentOf(Absolute(root.location))));
    std::string hint = root.split.empty() ? SplitHint(root.name) : root.split;
    if (hint.empty() && SplitOrder(parent) != kNoSplit) hint = SplitHint(parent);
    if (hint.empty()) {
      others.push_back(&root);
    } else {
      hints.insert(hint);
      hinted.emplace_back(&root, hint);
    }
  }
  if (hints.size() < 2 || hinted.size() < others.size()) return absl::OkStatus();
  if (!others.empty()) {
    Invocation splits = invocation, rest = invocation;
    splits.sources = rest.sources = {};
    rest.output = WithoutEndSlashes(rest.output) + "-rest";
    for (const auto& [root, hint] : hinted) splits.sources.push_back(root->location);
    for (const Root* root : others) rest.sources.push_back(root->location);
    return InvalidArgument(
        "%s is named for the split '%s', but %s for none; put train, val or test in its name, or pack it on "
        "its own.%s%s",
        Printable(hinted[0].first->location), hinted[0].second, Printable(others[0]->location),
        splits.Offer("For the splits", {}), rest.Offer("For the rest", {}));
  }
  for (const auto& [root, hint] : hinted) root->split = hint;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Root>> NameRoots(const std::vector<std::string>& names) {
  std::vector<Root> roots;
  const auto add = [&](const std::string& location) -> absl::Status {
    ASSIGN_OR_RETURN(roots.emplace_back(), Examine(location));
    return absl::OkStatus();
  };
  for (const std::string& name : names) {
    const bool exists = Exists(name);
    if (!exists && IsUrlOrPipe(name))
      return InvalidArgument(
          "a source must be local, or the only one and like hf://datasets/OWNER/NAME; download it first");
    RETURN_IF_ERROR(exists ? add(name) : ExpandBraces(name, add));
  }
  return roots;
}

absl::StatusOr<Inventory> ListRoots(std::vector<Root> roots, const InputOptions& options,
                                    const InputContext& context) {
  const Log& log = context.log;
  Inventory inventory;
  const auto devkit = std::find_if(roots.begin(), roots.end(),
                                   [](const Root& root) { return root.is_archive && IsDevkit(root.name); });
  if (devkit != roots.end() && roots.size() > 1) {
    inventory.devkit = devkit->location;
    roots.erase(devkit);
  }
  RETURN_IF_ERROR(SetPrefixes(roots));
  if (roots.size() == 2 && !ImageNetSplit(roots[0].name).empty() && !ImageNetSplit(roots[1].name).empty() &&
      roots[0].name != roots[1].name) {
    for (Root& root : roots) root.prefix = ImageNetSplit(root.name);
  }
  for (Root& root : roots) {
    if (!root.is_archive && options.files.empty()) RETURN_IF_ERROR(FindKaggleTree(root, inventory, log));
    inventory.roots.push_back(std::move(root));
    if (inventory.roots.back().is_archive) continue;
    RETURN_IF_ERROR(ScanFolder(inventory.roots.size() - 1, inventory, log, context.stop));
    ASSIGN_OR_RETURN(const std::vector<Root> archives, FindArchives(inventory.roots.back(), inventory, log));
    inventory.roots.insert(inventory.roots.end(), archives.begin(), archives.end());
  }
  const auto names_split = [](const std::string& pattern) {
    return pattern.find("{split") != std::string::npos;
  };
  if (std::ranges::none_of(options.files, names_split))
    RETURN_IF_ERROR(SetSplitsByName(inventory, context.invocation));
  return inventory;
}

}  // namespace shardpack
