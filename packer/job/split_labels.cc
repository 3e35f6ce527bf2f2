#include "packer/job/split_labels.h"

#include <filesystem>
#include <map>

#include "common/base/descriptor.h"
#include "common/base/file_names.h"
#include "common/base/text.h"
#include "packer/job/append.h"

namespace shardpack {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> ClassesIn(const fs::path& folder) {
  const absl::StatusOr<std::string> text = ReadFile(folder / kManifestName, kMaxManifestBytes);
  if (!text.ok()) return {};
  return ParseManifest(*text).value_or(Manifest()).classes;
}

}  // namespace

std::vector<std::string> ClassesOfOtherSplits(const Workspace& workspace, const OldOutput& old) {
  std::vector<std::string> classes;
  if (workspace.only_split().empty()) return classes;
  for (const std::string& split : old.splits) {
    const absl::StatusOr<Manifest>& manifest = old.datasets.at(split).manifest;
    if (split != workspace.only_split() && manifest.ok() && manifest->classes.size() > classes.size())
      classes = manifest->classes;
  }
  return classes;
}

void ExtendOtherSplits(const OldOutput& old, std::vector<NewDataset>& datasets) {
  std::vector<std::string> classes;
  for (const NewDataset& dataset : datasets) {
    if (dataset.manifest.classes.size() > classes.size()) classes = dataset.manifest.classes;
  }
  for (const std::string& split : old.splits) {
    const absl::StatusOr<Manifest>& manifest = old.datasets.at(split).manifest;
    if (std::ranges::count(datasets, split, &NewDataset::split) > 0 || !manifest.ok() ||
        manifest->classes.empty() || manifest->classes == classes ||
        !KeepsLabels(manifest->classes, classes)) {
      continue;
    }
    datasets.push_back({.split = split, .manifest = *manifest});
    datasets.back().manifest.classes = classes;
  }
}

std::string DescribeMovedLabel(const std::vector<std::string>& before, const std::vector<std::string>& after,
                               const std::string& shown) {
  std::map<std::string_view, size_t> labels;
  for (size_t label = 0; label < after.size(); ++label) labels.try_emplace(after[label], label);
  for (size_t label = 0; label < before.size(); ++label) {
    const auto found = labels.find(before[label]);
    if (found == labels.end() || (label < after.size() && after[label] == before[label])) continue;
    return absl::StrFormat("the class '%s' gets label %d, but has %d in %s", Printable(before[label]),
                           found->second, label, shown);
  }
  return "";
}

void WarnOfOtherLabelsBeside(const std::string& output, const std::vector<std::string>& classes,
                             const Log& log, OptionSpelling spell) {
  const fs::path own = WithoutEndSlashes(output);
  if (SplitHint(own.filename().string()).empty()) return;
  for (const char* name : {"train", "val", "test"}) {
    if (own.filename() == name) continue;
    const fs::path other = own.parent_path() / name;
    const std::string shown = Printable(other.string()),
                      moved = DescribeMovedLabel(ClassesIn(other), classes, shown);
    if (moved.empty()) continue;
    return log(
        absl::StrFormat("warning: %s; if they are splits of one dataset, pack them together, or add %s",
                        moved, spell("classes", shown)));
  }
}

}  // namespace shardpack
