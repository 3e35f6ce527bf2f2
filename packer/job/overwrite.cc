#include "packer/job/overwrite.h"

#include "absl/strings/str_join.h"
#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/job/returning.h"
#include "packer/job/split_labels.h"

namespace shardpack {
namespace {

void WarnOfNewLabels(const std::string& shown, const std::vector<std::string>& before,
                     const std::vector<std::string>& after, const PackOptions& options) {
  const std::string moved = DescribeMovedLabel(before, after, shown);
  if (moved.empty()) return;
  options.log(
      absl::StrFormat("warning: %s, so a model that was trained on that will not fit; to keep the labels, "
                      "give %s with the old classes first",
                      moved, options.spell("classes", "FILE")));
}

void WarnOfLostCorrections(const std::string& shown, const Manifest& old, const SampleSettings& settings,
                           const Log& log) {
  std::vector<std::string> lost;
  if (old.removed() > 0) lost.push_back("the record of the removal of " + Quantity(old.removed(), "sample"));
  if (std::ranges::any_of(old.shards, &ShardInfo::is_rewritten)) lost.emplace_back("any corrected labels");
  Examples columns;
  for (const ColumnInfo& column : old.columns) {
    if (FindColumn(settings.columns, column.name) == nullptr &&
        std::ranges::count(settings.json_keys, column.name) == 0)
      columns.Add(column.name);
  }
  if (columns.count() > 0) lost.push_back("the columns " + columns.List());
  if (lost.empty()) return;
  log(absl::StrFormat("warning: overwriting %s loses %s; an append would keep them", shown,
                      absl::StrJoin(lost, ", and ")));
}

}  // namespace

absl::Status CheckNothingReturns(const Workspace& workspace, const OldOutput& old, const std::string& name,
                                 const InputSplit& split, const Selection& selection, int threads) {
  for (const auto& [old_name, replaced] : old.datasets) {
    const bool is_replaced = workspace.only_split().empty() || old_name == name;
    if (!is_replaced || !replaced.manifest.ok() || replaced.manifest->removed() == 0) continue;
    const std::string folder = JoinPath(workspace.root(), old_name);
    const auto dataset = StoredDataset::Open(folder, {.log = workspace.log()});
    RemovedNames removed;
    // A damaged dataset may always be replaced.
    if (!dataset.ok() || !removed.AddThoseOf(**dataset).ok()) continue;
    ASSIGN_OR_RETURN(const std::set<uint64_t> returning,
                     FindReturning(removed, split, selection, old_name == name, threads));
    if (returning.empty()) continue;
    Examples paths;
    for (const uint64_t position : returning) paths.Add(split.source_path(position));
    return Mismatch(
        "overwriting %s would bring back %s that had been removed: %s; delete those files from the source, "
        "or pack into another folder",
        Printable(folder), Quantity(paths.count(), "sample"), paths.List());
  }
  return absl::OkStatus();
}

absl::Status CheckOverwrite(const std::string& folder, const Manifest& old, const InputSplit& split,
                            const PackOptions& options) {
  const std::string shown = Printable(folder);
  if (!options.input.labels.unlabelled && split.left_unlabelled > split.size() &&
      old.present() > 2 * split.size()) {
    return Mismatch(
        "the labels cover only %s, which would replace the %s of %s; to correct some labels, run: shardpack "
        "relabel %s "
        "TABLE; or add %s to go ahead",
        Quantity(split.size(), "file"), Quantity(old.present(), "sample"), shown,
        Printable(ShellWord(folder)), options.spell("unlabelled", "skip"));
  }
  if (options.input.labels.classes.empty())
    WarnOfNewLabels(shown, old.classes, split.settings.classes, options);
  WarnOfLostCorrections(shown, old, split.settings, options.log);
  return absl::OkStatus();
}

}  // namespace shardpack
