#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/input/table/name_list.h"
#include "packer/job/edit/naming.h"

namespace shardpack {
namespace {

absl::StatusOr<std::string> RemoveRows(const NamedRows& rows, bool skip_missing, Editor& editor) {
  constexpr size_t kRemovalsShown = 3;
  ASSIGN_OR_RETURN(const std::vector<int32_t> labels, editor.ReadLabels());
  ASSIGN_OR_RETURN(const Joined joined, JoinByName(editor, labels, rows));
  // A mistyped name would otherwise leave in place what was to be taken down.
  if (joined.missing.count() > 0 && !skip_missing) {
    return Mismatch(
        "%s has %s without a sample: %s; nothing was removed, so correct the list, or add --skip-missing",
        rows.shown, Quantity(joined.missing.count(), "row"), joined.missing.List());
  }
  if (rows.names.empty()) editor.options().log("warning: " + rows.shown + " lists no sample");
  if (joined.missing.count() > 0 && joined.pairs.empty())
    editor.options().log(
        absl::StrFormat("warning: no row of %s names a sample: %s", rows.shown, joined.missing.List()));
  if (!joined.pairs.empty() || joined.removed > 0) RETURN_IF_ERROR(ReportMissingRows(editor, rows, joined));

  Editor::NewLabels removals;
  std::map<const Editor::Part*, uint64_t> counts;
  std::string shown;
  for (const Joined::Pair& pair : joined.pairs) {
    if (!removals.try_emplace(pair.sample, kRemoved).second) continue;
    const Editor::Part& part = *editor.ShardOf(pair.sample).part;
    if (++counts[&part] == part.dataset->manifest().present())
      return Mismatch("%s names every sample of %s; to be rid of it, delete its folder", rows.shown,
                      part.shown);
    if (removals.size() <= kRemovalsShown)
      shown += (shown.empty() ? ": " : ", ") + Printable(ShowSample(editor, pair.sample));
  }
  if (removals.size() > kRemovalsShown)
    shown += " and " + FormatCount(removals.size() - kRemovalsShown) + " more";
  ASSIGN_OR_RETURN(const size_t shards, editor.StageLabels(removals));
  return absl::StrFormat("%s: removed %s from %s%s\n", Printable(editor.options().location),
                         Quantity(removals.size(), "sample"), Quantity(shards, "shard"), shown);
}

}  // namespace

absl::StatusOr<std::string> RemoveSamples(const EditOptions& edit, const std::string& list,
                                          bool skip_missing) {
  ASSIGN_OR_RETURN(const NameList read, ReadNameList(list, edit.by_ids ? Listed::kIds : Listed::kPaths,
                                                     {edit.encoding, edit.log}));
  NamedRows rows{.shown = Printable(list), .heading = read.heading};
  for (const TextLine& line : read.names) {
    rows.names.emplace_back(line.text);
    rows.lines.push_back(line.number);
  }
  return Editor::Run(edit, [&](Editor& editor) { return RemoveRows(rows, skip_missing, editor); });
}

}  // namespace shardpack
