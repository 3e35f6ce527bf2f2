#include "packer/input/local/labels/matching.h"

#include "common/base/text.h"
#include "common/base/text_file.h"
#include "common/format/index.h"
#include "packer/input/local/labels/spelling.h"

namespace shardpack {
namespace {

struct Candidate {
  Catalog::Entry* sample = nullptr;
  uint32_t stem_bytes = 0;
  uint32_t line = 0;  // The line of the label file that labels it.
  int32_t label = kNoLabel;
  uint16_t table = 0;
  uint8_t split = 0;

  std::string_view stem() const { return sample->path().substr(0, stem_bytes); }
};

// Compares from the end, with '/' before all else, so that the paths that end in the same components are
// adjacent.
bool EndsBefore(std::string_view a, std::string_view b) {
  const auto weight = [](unsigned char byte) { return byte == '/' ? -1 : byte; };
  return std::lexicographical_compare(a.rbegin(), a.rend(), b.rbegin(), b.rend(),
                                      [&](char x, char y) { return weight(x) < weight(y); });
}

bool EndsInComponents(std::string_view path, std::string_view end) {
  return path.ends_with(end) && (path.size() == end.size() || path[path.size() - end.size() - 1] == '/');
}

std::string WithForwardSlashes(std::string_view written) {
  std::string path;
  for (const char letter : written) {
    if (letter != '\\' && letter != '/') {
      path += letter;
    } else if (BaseName(path) == ".") {
      path.pop_back();
    } else if (!path.empty() && path.back() != '/') {
      path += '/';
    }
  }
  if (path.ends_with('/')) path.pop_back();
  return path;
}

class Matcher {
 public:
  Matcher(const std::vector<LabelTable>& tables, Inventory& inventory, Draft& draft,
          const InputContext& context)
      : tables_(tables), inventory_(inventory), draft_(draft), context_(context) {
    size_t samples = 0;
    for (const auto& [name, split] : draft.splits) samples += split.catalog.size();
    candidates_.reserve(samples);
    for (auto& [name, split] : draft.splits) {
      for (Catalog::Entry& sample : split.catalog.entries()) {
        const std::string_view file = inventory.files[split.catalog.Members(sample)[0].file].path();
        // A clip's path is a folder's, which has no extension.
        const size_t stem_bytes = (file == sample.path() ? StemOf(file) : sample.path()).size();
        candidates_.push_back({.sample = &sample,
                               .stem_bytes = static_cast<uint32_t>(stem_bytes),
                               .split = static_cast<uint8_t>(splits_.size())});
      }
      splits_.push_back(&split);
    }
    std::sort(candidates_.begin(), candidates_.end(),
              [](const Candidate& a, const Candidate& b) { return EndsBefore(a.stem(), b.stem()); });
    for (const Root& root : inventory.roots) root_names_.insert(root.name);
  }

  absl::Status Apply(uint16_t number) {
    const LabelTable& table = tables_[number];
    if (!table.split.empty() && !draft_.splits.contains(table.split)) {
      return InvalidArgument(
          "%s is given for the split '%s', which the source lacks; check the name before '='", table.shown,
          table.split);
    }
    prefers_flat_ = true;
    // A row's path may start in a folder that is not the root, as val/1.jpg does when the root is train. Such
    // rows are matched only if no row matches otherwise.
    const bool any_folder =
        std::none_of(table.rows.begin(), table.rows.end(),
                     [&](const LabelTable::Row& row) { return !Find(row.path, table, false).empty(); });
    // A name may occur both in a split with class folders and in a flat one. Prefer the flat split, but only
    // if all of the file's rows can refer to it.
    prefers_flat_ = std::all_of(table.rows.begin(), table.rows.end(), [&](const LabelTable::Row& row) {
      const std::vector<Candidate*> found = Find(row.path, table, any_folder);
      return found.empty() || IsInFlatSplit(found[0]);
    });
    const bool has_numbers = HasOnlyNumbers(table);
    Examples without_file, conflicts, doubtful;
    uint64_t matched = 0;
    for (const LabelTable::Row& row : table.rows) {
      const std::vector<Candidate*> found = Find(row.path, table, any_folder);
      if (found.empty()) without_file.Add(absl::StrFormat("'%s' (line %d)", row.path, row.line));
      if (found.size() > 1) return Ambiguous(table, row, found);
      if (found.empty()) continue;
      ++matched;
      Candidate& candidate = *found[0];
      touched_.insert(candidate.split);
      const std::string& text = table.labels[row.label];
      if (text.empty() || IsSpreadsheetError(text) || (has_numbers && IsMissingNumber(text))) continue;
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
    if (conflicts.count() == 0) return absl::OkStatus();
    return Mismatch("%s has rows that conflict: %s; keep one label for each file", table.shown,
                    conflicts.List());
  }

  absl::Status Finish(Unlabelled unlabelled) {
    Examples without_row;
    for (const Candidate& candidate : candidates_) {
      if (!touched_.contains(candidate.split)) continue;
      candidate.sample->label = candidate.label;
      if (candidate.label == kNoLabel) without_row.Add(candidate.sample->path());
    }
    for (const uint8_t number : touched_) {
      Split& split = *splits_[number];
      split.class_folders.clear();
      split.needs_labels = false;
      if (unlabelled == Unlabelled::kSkip) DropUnlabelled(split);
      if (split.catalog.size() == 0)
        return Mismatch("no row for %s has a label; choose the column with %s", split.shown,
                        context_.spell("label_column"));
    }
    if (without_row.count() == 0) return absl::OkStatus();
    const std::string files = absl::StrFormat("%s without a row that labels it: %s",
                                              Quantity(without_row.count(), "file"), without_row.List());
    if (unlabelled == Unlabelled::kFail)
      return Mismatch("the source has %s; add rows, or choose %s or keep", files,
                      context_.spell("unlabelled", "skip"));
    context_.log(unlabelled == Unlabelled::kKeep
                     ? "keeping " + files
                     : "leaving out " + files + "; " + context_.spell("unlabelled", "keep") +
                           " packs such files too");
    return absl::OkStatus();
  }

 private:
  // Such as #N/A, #REF! and #NAME?, but not a colour or a hashtag.
  static bool IsSpreadsheetError(const std::string& text) {
    return text.starts_with('#') && (text.ends_with('!') || text.ends_with('?') ||
                                     IsOneOf(AsciiLower(text), {"#n/a", "#na", "#nv", "#n/d"}));
  }

  bool IsInFlatSplit(const Candidate* candidate) const {
    return splits_[candidate->split]->class_folders.empty();
  }

  static bool IsMissingNumber(const std::string& text) {
    // A spreadsheet's errors start with '#'.
    return text.starts_with('#') ||
           IsOneOf(AsciiLower(text), {"-1", "-", "?", "na", "n/a", "nan", "null", "none"});
  }

  static bool HasOnlyNumbers(const LabelTable& table) {
    size_t numbers = 0;
    for (size_t i = 0; i < table.labels.size(); ++i) {
      const std::string& text = table.labels[i];
      if (!IsDigits(text) && !text.empty() && !IsMissingNumber(text)) return false;
      numbers += IsDigits(text);
    }
    // If -1 goes with only one other number, it is a class of a binary dataset, not a missing label.
    return numbers > 1 || !table.labels.contains("-1");
  }

  std::vector<Candidate*> Find(std::string_view written, const LabelTable& table, bool any_folder) {
    std::vector<Candidate*> found = FindSpelled(written, table, any_folder);
    for (const Spelling spelling : {Spelling::kJoined, Spelling::kApart, Spelling::kPlain}) {
      if (!found.empty()) break;
      if (const std::string other = Respell(FromLegacyText(written), spelling); other != written)
        found = FindSpelled(other, table, any_folder);
    }
    return found;
  }

  std::vector<Candidate*> FindSpelled(std::string_view written, const LabelTable& table, bool any_folder) {
    const std::string path = WithForwardSlashes(written);
    std::vector<Candidate*> found = FindEnding(path, table, false);
    if (found.empty() && written != path) found = FindEnding(written, table, false);

    // The row's path may start in a folder above the root.
    for (size_t slash = path.find('/'); found.empty() && slash != std::string::npos;
         slash = path.find('/', slash + 1)) {
      const std::string_view whole = path;
      if (any_folder || root_names_.contains(BaseName(whole.substr(0, slash))))
        found = FindEnding(whole.substr(slash + 1), table, true);
    }
    return found;
  }

  std::vector<Candidate*> FindEnding(std::string_view path, const LabelTable& table, bool whole) {
    std::vector<Candidate*> found;
    const auto search = [&](std::string_view stem, const std::string& extension) {
      auto at = std::partition_point(candidates_.begin(), candidates_.end(),
                                     [&](const Candidate& c) { return EndsBefore(c.stem(), stem); });
      for (; at != candidates_.end() && (whole ? at->stem() == stem : EndsInComponents(at->stem(), stem));
           ++at) {
        if (!table.split.empty() && splits_[at->split]->name != table.split) continue;
        if (extension.empty() || ExtensionOf(at->sample->path()) == extension) found.push_back(&*at);
      }
    };
    if (StemOf(path) != path) search(StemOf(path), ExtensionOf(path));
    if (found.empty() && !path.empty()) search(path, "");
    const auto prefer = [&](const auto& test) {
      if (std::any_of(found.begin(), found.end(), test)) std::erase_if(found, std::not_fn(test));
    };
    if (found.size() < 2) return found;
    prefer([&](const Candidate* c) { return c->sample->path() == path || c->stem() == path; });
    if (prefers_flat_) prefer([&](const Candidate* c) { return IsInFlatSplit(c); });
    prefer([&](const Candidate* c) { return EndsInComponents(c->sample->path(), path); });
    return found;
  }

  absl::Status Ambiguous(const LabelTable& table, const LabelTable::Row& row,
                         const std::vector<Candidate*>& found) const {
    Examples paths;
    for (const Candidate* candidate : found) paths.Add(candidate->sample->path());
    const auto [first, last] =
        std::minmax_element(found.begin(), found.end(), [](auto* a, auto* b) { return a->split < b->split; });
    // The message suggests a split. Avoid "test", whose images seldom have labels.
    const std::string& example =
        splits_[(splits_[(*first)->split]->name == "test" ? *last : *first)->split]->name;
    return Mismatch("%s, line %d: '%s' could be any of %s; %s", table.shown, row.line, Printable(row.path),
                    paths.List(),
                    (*first)->split == (*last)->split
                        ? "write more of the path in the file"
                        : "name the split, as in " + context_.spell("labels", example + "=FILE"));
  }

  void DropUnlabelled(Split& split) {
    for (const Catalog::Entry& sample : split.catalog.entries()) {
      if (sample.label != kNoLabel) continue;
      for (const Catalog::Member& member : split.catalog.Members(sample))
        inventory_.files[member.file].fate = Fate::kNoRow;
    }
    std::erase_if(split.catalog.entries(),
                  [](const Catalog::Entry& sample) { return sample.label == kNoLabel; });
  }

  const std::vector<LabelTable>& tables_;
  Inventory& inventory_;
  Draft& draft_;
  const InputContext& context_;
  std::vector<Split*> splits_;
  std::vector<Candidate> candidates_;
  std::set<std::string_view> root_names_;
  std::set<uint8_t> touched_;
  bool prefers_flat_ = true;
};

}  // namespace

absl::Status ApplyLabels(const std::vector<LabelTable>& tables, Unlabelled unlabelled, Inventory& inventory,
                         Draft& draft, const InputContext& context) {
  if (tables.empty()) return absl::OkStatus();
  Matcher matcher(tables, inventory, draft, context);
  for (size_t table = 0; table < tables.size(); ++table) RETURN_IF_ERROR(matcher.Apply(table));
  return matcher.Finish(unlabelled);
}

}  // namespace shardpack
