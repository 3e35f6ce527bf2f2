#include "packer/input/local/labels/matching.h"

#include "common/base/text.h"
#include "common/dataset/sample_names.h"
#include "common/format/index.h"
#include "packer/input/local/labels/coverage.h"
#include "packer/input/table/cell_meaning.h"

namespace shardpack {
namespace {

struct Candidate {
  Catalog::Entry* sample = nullptr;
  uint32_t line = 0;  // The line of the label file that labels it.
  int32_t label = kNoLabel;
  uint32_t split = 0;
  uint16_t table = 0;
  bool has_row = false;
};

class Matcher {
 public:
  Matcher(const std::vector<LabelTable>& tables, Inventory& inventory, Draft& draft,
          const InputContext& context)
      : tables_(tables),
        inventory_(inventory),
        draft_(draft),
        context_(context),
        first_extra_(draft.extras.size()) {
    size_t samples = 0;
    for (const auto& [name, split] : draft.splits) samples += split.catalog.size();
    candidates_.reserve(samples);
    for (auto& [name, split] : draft.splits) {
      for (Catalog::Entry& sample : split.catalog.entries())
        candidates_.push_back({.sample = &sample, .split = static_cast<uint32_t>(splits_.size())});
      splits_.push_back(&split);
    }
    for (const Root& root : inventory.roots) rule_.root_names.insert(root.name);
  }

  absl::Status Apply(uint16_t number) {
    const LabelTable& table = tables_[number];
    RETURN_IF_ERROR(CheckSplitExists(table.split, table.shown, draft_));
    ASSIGN_OR_RETURN(
        const SampleNames names,
        SampleNames::Match(table.Paths(), std::bind_front(&Matcher::VisitPaths, this, table.split), rule_));
    // A name may occur both in a split with class folders and in a flat one. Prefer the flat split, but only
    // if all of the file's rows can refer to it.
    bool prefers_flat = true;
    for (size_t i = 0; i < table.rows.size(); ++i)
      prefers_flat &= names.Of(i).empty() || !Find(names, i, true).empty();
    const std::vector<bool> is_missing = table.FindMissing();
    Examples without_file, conflicts, doubtful;
    uint64_t matched = 0;
    for (size_t i = 0; i < table.rows.size(); ++i) {
      const LabelTable::Row& row = table.rows[i];
      const std::vector<Candidate*> found = Find(names, i, prefers_flat);
      if (found.empty()) without_file.Add(absl::StrFormat("'%s' (line %d)", row.path, row.line));
      if (found.size() > 1 && !table.is_found) return Ambiguous(table, row, found);
      if (found.size() != 1) continue;
      ++matched;
      Candidate& candidate = *found[0];
      (table.gives_labels ? touched_ : described_).insert(candidate.split);
      candidate.has_row = true;
      const std::string& text = table.labels[row.label];
      if (!table.extras.empty()) {
        // A line with boxes of several classes gives several rows in succession, with the same columns.
        const std::pair<uint32_t, uint32_t> extra(first_extra_ + number, row.extra);
        auto& extras = draft_.extra_rows[candidate.sample->path_start];
        if (extras.empty() || extras.back() != extra) extras.push_back(extra);
      }
      if (is_missing[row.label]) continue;
      if (IsOneOf(AsciiLower(text), {"na", "n/a", "nan", "null"}))
        doubtful.Add(absl::StrFormat("'%s' (line %d)", text, row.line));
      const int32_t label = draft_.labels.Number({LabelName::Kind::kCell, text});
      if (candidate.label != kNoLabel && candidate.label != label) {
        conflicts.Add(absl::StrFormat(
            "%s is '%s' on line %d%s and '%s' on line %d", candidate.sample->path(),
            draft_.labels[candidate.label].text, candidate.line,
            candidate.table == number ? "" : " of " + tables_[candidate.table].shown, text, row.line));
      }
      std::tie(candidate.label, candidate.line, candidate.table) = std::tie(label, row.line, number);
    }
    // img2dataset has rows for the downloads that failed.
    if (table.is_found && conflicts.count() == 0) return absl::OkStatus();
    if (matched == 0) {
      return Mismatch(
          "no row of %s names a file of the source: it has %s, and the source has %s; check the file, or "
          "choose the column with %s",
          table.shown, without_file.List(), Printable(candidates_[0].sample->path()),
          context_.spell("path_column"));
    }
    if (without_file.count() > 0)
      context_.log(absl::StrFormat("%s has %s without a file: %s", table.shown,
                                   Quantity(without_file.count(), "row"), without_file.List()));
    if (doubtful.count() > 0) {
      context_.log(
          absl::StrFormat("warning: %s: taking %s as class names; empty the cells that mean no label",
                          table.shown, doubtful.List()));
    }
    WarnOfJoinedLabels(table);
    if (conflicts.count() == 0) return absl::OkStatus();
    return Mismatch(
        "%s has rows that conflict: %s; keep one label for each file.%s", table.shown, conflicts.List(),
        table.is_found
            ? ""
            : context_.invocation.Offer("To keep them all as a column of lists", {{"label_column", "none"}}));
  }

  absl::Status Finish(Unlabelled unlabelled) {
    Examples without_row, without_values;
    for (const Candidate& candidate : candidates_) {
      if (described_.contains(candidate.split) && !candidate.has_row)
        without_values.Add(candidate.sample->path());
      if (!touched_.contains(candidate.split)) continue;
      candidate.sample->label = candidate.label;
      if (candidate.label == kNoLabel) without_row.Add(candidate.sample->path());
    }
    for (const uint32_t number : described_) splits_[number]->needs_labels = false;
    if (without_values.count() > 0) {
      context_.log(absl::StrFormat("keeping %s without a row, whose columns are null: %s",
                                   Quantity(without_values.count(), "file"), without_values.List()));
    }
    if (touched_.size() == splits_.size()) draft_.declared_classes.clear();
    for (const uint32_t number : touched_) {
      Split& split = *splits_[number];
      split.class_folders.clear();
      split.needs_labels = false;
      if (unlabelled == Unlabelled::kSkip)
        DropUnlabelled(split, inventory_,
                       [](const Catalog::Entry& sample) { return sample.label == kNoLabel; });
      if (split.catalog.size() == 0)
        return Mismatch("no row for %s has a label; choose the column with %s", split.shown,
                        context_.spell("label_column"));
    }
    if (without_row.count() == 0) return absl::OkStatus();
    const std::string files = absl::StrFormat("%s without a row that labels it: %s",
                                              Quantity(without_row.count(), "file"), without_row.List());
    return ReportUnlabelled(unlabelled,
                            {.samples = files,
                             .remedy = "add rows",
                             .keeping = "keeping",
                             .effect_of_keep = "packs such files too"},
                            context_);
  }

 private:
  void WarnOfJoinedLabels(const LabelTable& table) const {
    std::vector<std::string_view> labels(table.labels.size());
    for (size_t i = 0; i < labels.size(); ++i) labels[i] = table.labels[i];
    if (const std::string_view joined = FindJoinedLabels(labels); !joined.empty()) {
      context_.log(absl::StrFormat(
          "warning: %s: '%s' becomes a class of its own, though its parts are classes too.%s", table.shown,
          Printable(joined),
          context_.invocation.OfferInstead("To keep them as a column of tags", {{"label_column", "none"}})));
    }
  }

  absl::Status VisitPaths(const std::string& only_split, const SampleNames::Visit& visit) const {
    for (size_t i = 0; i < candidates_.size(); ++i) {
      if (only_split.empty() || splits_[candidates_[i].split]->name == only_split)
        visit(i, candidates_[i].sample->path());
    }
    return absl::OkStatus();
  }

  std::vector<Candidate*> Find(const SampleNames& names, size_t row, bool only_flat) {
    std::vector<Candidate*> found;
    for (const NameMatch& match : names.Of(row)) {
      Candidate& candidate = candidates_[match.sample];
      if (!only_flat || splits_[candidate.split]->class_folders.empty()) found.push_back(&candidate);
    }
    return found;
  }

  absl::Status Ambiguous(const LabelTable& table, const LabelTable::Row& row,
                         const std::vector<Candidate*>& found) const {
    Examples paths;
    for (const Candidate* candidate : found) paths.Add(candidate->sample->path());
    const auto [first, last] =
        std::minmax_element(found.begin(), found.end(), [](auto* a, auto* b) { return a->split < b->split; });
    const std::string doubt = absl::StrFormat("%s, line %d: '%s' could be any of %s", table.shown, row.line,
                                              Printable(row.path), paths.List());
    if ((*first)->split == (*last)->split) return Mismatch("%s; write more of the path in the file", doubt);
    // Avoid suggesting "test", whose images seldom have labels.
    const std::string& split =
        splits_[(splits_[(*first)->split]->name == "test" ? *last : *first)->split]->name;
    Invocation::Options files;
    for (const LabelTable& each : tables_) {
      const std::string& own = &each == &table ? split : each.split;
      if (!each.is_found)
        files.emplace_back("labels",
                           own.empty() ? each.location : absl::StrFormat("%s=%s", own, each.location));
    }
    return Mismatch("%s.%s", doubt, context_.invocation.Offer("If the file is for " + split, files));
  }

  const std::vector<LabelTable>& tables_;
  Inventory& inventory_;
  Draft& draft_;
  const InputContext& context_;
  const uint32_t first_extra_;
  std::vector<Split*> splits_;
  std::vector<Candidate> candidates_;
  NamingRule rule_;
  std::set<uint32_t> touched_, described_;  // The splits that get labels, and those that get only columns.
};

}  // namespace

absl::Status ApplyLabels(std::vector<LabelTable> tables, Unlabelled unlabelled, Inventory& inventory,
                         Draft& draft, const InputContext& context) {
  if (tables.empty()) return absl::OkStatus();
  Matcher matcher(tables, inventory, draft, context);
  for (size_t table = 0; table < tables.size(); ++table) RETURN_IF_ERROR(matcher.Apply(table));
  for (LabelTable& table : tables) draft.extras.push_back(std::move(table.extras));
  return matcher.Finish(unlabelled);
}

}  // namespace shardpack
