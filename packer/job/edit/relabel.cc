#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/input/local/labels/class_numbers.h"
#include "packer/input/local/labels/label_table.h"
#include "packer/input/table/headings.h"
#include "packer/input/table/parquet.h"
#include "packer/job/append.h"
#include "packer/job/edit/naming.h"

namespace shardpack {
namespace {

// Each sample with the row that labels it.
absl::StatusOr<std::vector<Joined::Pair>> ChooseRows(Editor& editor, const LabelTable& table,
                                                     const Joined& joined) {
  std::vector<bool> is_missing = table.FindMissing();
  // A few rows cannot tell whether -1 is a class, but the dataset can.
  if (const std::vector<std::string> classes = editor.SharedClasses(); !classes.empty()) {
    for (size_t label = 0; label < is_missing.size(); ++label) {
      if (table.labels[label] == "-1") is_missing[label] = std::ranges::count(classes, "-1") == 0;
    }
  }
  std::vector<Joined::Pair> chosen;
  Examples empty;
  for (const Joined::Pair& pair : joined.pairs) {
    const LabelTable::Row& row = table.rows[pair.row];
    if (is_missing[row.label]) {
      empty.Add(row.path);
    } else if (chosen.empty() || chosen.back().sample != pair.sample) {
      chosen.push_back(pair);
    } else if (const LabelTable::Row& other = table.rows[chosen.back().row]; other.label != row.label) {
      return Mismatch(
          "%s has rows that conflict: %s is '%s' on line %d and '%s' on line %d; keep one label for each "
          "sample",
          table.shown, Printable(ShowSample(editor, pair.sample)), Printable(table.labels[other.label]),
          other.line, Printable(table.labels[row.label]), row.line);
    }
  }
  if (empty.count() > 0)
    editor.options().log(absl::StrFormat("%s gives no label for %s, which stay as they are: %s", table.shown,
                                         Quantity(empty.count(), "sample"), empty.List()));
  return chosen;
}

// A class that differs from an old one only in letter case or punctuation is more likely a slip than a new
// class.
absl::Status CheckNewClasses(const std::vector<std::string>& classes, size_t old_count,
                             const std::string& shown) {
  std::map<std::string, std::string_view> old;
  for (size_t label = 0; label < old_count && old_count < classes.size(); ++label)
    old.try_emplace(HeaderWord(classes[label]), classes[label]);
  for (size_t label = old_count; label < classes.size(); ++label) {
    if (const auto alike = old.find(HeaderWord(classes[label])); alike != old.end()) {
      return Mismatch(
          "%s has the class '%s', but the dataset calls it '%s'; spell it as the dataset does, or give the "
          "new class another name",
          shown, Printable(classes[label]), Printable(alike->second));
    }
  }
  return absl::OkStatus();
}

// Numbers the rows' labels as a pack would, adding to `classes` those that are new.
absl::StatusOr<std::vector<int32_t>> NumberLabels(const LabelTable& table,
                                                  std::span<const Joined::Pair> pairs,
                                                  std::vector<std::string>& classes, const Log& log) {
  const size_t old_count = classes.size();
  std::vector<std::string> notes;
  const Log note = [&](const std::string& line) { notes.push_back(line); };
  std::vector<int32_t> labels(pairs.size());
  // A pack takes numbers among words for names. Beside known classes they are labels, so they go first.
  for (const bool takes_numbers : {true, false}) {
    Draft draft;
    Split& split = draft.splits[""];
    split.shown = table.shown;
    std::vector<size_t> places;
    for (size_t i = 0; i < pairs.size(); ++i) {
      const std::string& text = table.labels[table.rows[pairs[i].row].label];
      if ((old_count > 0 && IsDigits(text)) != takes_numbers) continue;
      split.catalog.Add("", draft.labels.Number({LabelName::Kind::kCell, text}), {});
      places.push_back(i);
    }
    ASSIGN_OR_RETURN(classes, NumberClasses(draft, {std::move(classes)}, {}, {.log = note}));
    for (size_t i = 0; i < places.size(); ++i) labels[places[i]] = split.catalog.entries()[i].label;
  }
  RETURN_IF_ERROR(CheckNewClasses(classes, old_count, table.shown));
  for (const std::string& line : notes) log(line);
  return labels;
}

absl::StatusOr<std::string> RelabelRows(const LabelTable& table, bool heading_was_chosen, Editor& editor) {
  NamedRows rows{table.shown, table.Paths(), {}, table.path_heading, heading_was_chosen};
  for (const LabelTable::Row& row : table.rows) rows.lines.push_back(row.line);
  ASSIGN_OR_RETURN(const std::vector<int32_t> old_labels, editor.ReadLabels());
  ASSIGN_OR_RETURN(const Joined joined, JoinByName(editor, old_labels, rows));
  RETURN_IF_ERROR(ReportMissingRows(editor, rows, joined));
  ASSIGN_OR_RETURN(const std::vector<Joined::Pair> chosen, ChooseRows(editor, table, joined));

  Editor::NewLabels changes;
  std::vector<std::string> shared = editor.SharedClasses();
  std::vector<Editor::Part*> sharing;
  const size_t old_count = shared.size();
  for (std::span<const Joined::Pair> rest = chosen; !rest.empty();) {
    Editor::Part& part = *editor.ShardOf(rest[0].sample).part;
    const auto end = std::ranges::lower_bound(rest, part.first_sample + part.dataset->samples(), {},
                                              &Joined::Pair::sample);
    const std::span<const Joined::Pair> own(rest.begin(), end);
    rest = rest.subspan(own.size());
    const bool shares = KeepsLabels(part.next.manifest.classes, shared);
    if (shares) sharing.push_back(&part);
    ASSIGN_OR_RETURN(
        const std::vector<int32_t> labels,
        NumberLabels(table, own, shares ? shared : part.next.manifest.classes, editor.options().log));
    for (size_t i = 0; i < own.size(); ++i) {
      if (labels[i] != old_labels[own[i].sample]) changes[own[i].sample] = labels[i];
    }
  }
  for (Editor::Part* part : sharing) part->next.manifest.classes = shared;

  ASSIGN_OR_RETURN(const size_t shards, editor.StageLabels(changes));
  std::string summary = absl::StrFormat("%s: relabelled %s in %s", Printable(editor.options().location),
                                        Quantity(changes.size(), "sample"), Quantity(shards, "shard"));
  if (chosen.size() > changes.size())
    summary += "; " + FormatCount(chosen.size() - changes.size()) + " had the given label already";
  if (shared.size() > old_count) summary += "; it now has " + Quantity(shared.size(), "class", "classes");
  return summary + "\n";
}

}  // namespace

absl::StatusOr<std::string> Relabel(const EditOptions& edit, const LabelOptions& given) {
  ASSIGN_OR_RETURN(const std::string text, ReadTableText(given.files[0], {edit.encoding, edit.log}));
  std::vector<std::string> notes;  // Only those of the reading that is used are logged.
  const InputContext context{.log = [&](const std::string& line) { notes.push_back(line); }};
  absl::StatusOr<LabelTable> table = ParseLabelTable(text, Printable(given.files[0]), given, context);
  // Where there is a header, ids are under "id", even if another column looks more like paths.
  if (edit.by_ids && given.path_column.empty() && !(table.ok() && IsOneOf(table->path_heading, {"", "id"}))) {
    LabelOptions options = given;
    options.path_column = "id";
    notes.clear();
    table = ParseLabelTable(text, Printable(given.files[0]), options, context);
  }
  for (const std::string& line : notes) edit.log(line);
  RETURN_IF_ERROR(table.status());
  return Editor::Run(edit,
                     [&](Editor& editor) { return RelabelRows(*table, !given.path_column.empty(), editor); });
}

}  // namespace shardpack
