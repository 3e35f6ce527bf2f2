#include "packer/input/local/labels/class_numbers.h"

#include "common/base/spelling.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/index.h"
#include "packer/input/table/headings.h"

namespace shardpack {
namespace {

// Parses a numeric label. A number above kLargestLabel is taken for an id, and treated as a class name.
std::optional<uint32_t> NumberIn(std::string_view text) {
  const std::optional<uint32_t> number = ParseInteger<uint32_t>(text);
  return number && *number <= kLargestLabel ? number : std::nullopt;
}

bool TimmLess(std::string_view a, std::string_view b) {
  const std::string x = AsciiLower(a), y = AsciiLower(b);
  return x == y ? a < b : NaturalLess(x, y);
}

class ClassList {
 public:
  ClassList(Draft& draft, ListedClasses start, const LabelOptions& options, const InputContext& context)
      : draft_(draft),
        closed_(!options.classes.empty()),
        order_(options.order),
        first_number_(start.first_number),
        context_(context) {
    for (std::string& name : start.names) Append(std::move(name));
    for (const std::string& name : draft.declared_classes) {
      if (!closed_ && !by_name_.contains(name)) Append(name);
    }
  }

  absl::Status Number(Split& split) {
    std::map<int32_t, int32_t> labels;  // From the draft's numbers to the final ones.
    for (const Catalog::Entry& sample : split.catalog.entries()) labels.try_emplace(sample.label, kNoLabel);
    const bool has_unlabelled = labels.erase(kNoLabel) > 0;
    std::vector<std::string> names, values;
    std::set<std::string> used_folders;
    bool are_positions = true;
    // Folders that are named by numbers, and that a list does not name, are numbers in that list.
    const bool has_numbered_folders =
        closed_ && std::ranges::all_of(split.class_folders, [&](const auto& folder) {
          return NumberIn(folder.first) && !Find({LabelName::Kind::kFolder, folder.first});
        });
    if (has_numbered_folders) split.class_folders.clear();
    const auto is_folder = [&](const LabelName& name) {
      return name.kind == LabelName::Kind::kFolder && !has_numbered_folders;
    };
    for (const auto& [number, label] : labels) {
      const LabelName& name = draft_.labels[number];
      if (is_folder(name)) {
        used_folders.insert(name.text);
      } else {
        values.push_back(name.text);
        are_positions &= name.kind == LabelName::Kind::kPosition;
      }
    }
    for (const auto& [name, shown] : split.class_folders) {
      if (!closed_ || used_folders.contains(name)) names.push_back(name);
    }
    RETURN_IF_ERROR(AddNames(names, split));
    ASSIGN_OR_RETURN(const bool by_position, AddValues(values, are_positions, split));

    for (auto& [number, label] : labels) {
      const LabelName& name = draft_.labels[number];
      label = by_position && !is_folder(name) ? NumberIn(name.text).value_or(0) - first_number_
                                              : Find(name).value_or(0);
      used_.insert(label);
    }
    for (Catalog::Entry& sample : split.catalog.entries()) {
      if (sample.label != kNoLabel) sample.label = labels[sample.label];
    }
    for (const std::string& name : names) {
      if (used_folders.contains(name)) continue;
      context_.log(absl::StrFormat("%s holds no images; its class keeps label %d", split.class_folders[name],
                                   Find({LabelName::Kind::kFolder, name}).value_or(0)));
    }
    if (has_unlabelled && split.needs_labels) {
      context_.log(
          absl::StrFormat("%s%s has no class folders, so its images get no labels; %s gives them some",
                          labels.empty() ? "" : "a part of ", split.shown, context_.spell("labels", "FILE")));
    }
    return absl::OkStatus();
  }

  // Logs the listed classes that have no sample, since a stray line in the list shifts every later label.
  void ReportUnused() const {
    if (used_.empty()) return;  // The classes are those of boxes.
    Examples unused;
    for (size_t label = 0; label < classes.size(); ++label) {
      if (!used_.contains(label)) unused.Add("'" + classes[label] + "'");
    }
    if (unused.count() > 0)
      context_.log(absl::StrFormat("%s gives labels to %s with no sample here: %s", context_.spell("classes"),
                                   Quantity(unused.count(), "class", "classes"), unused.List()));
  }

  std::vector<std::string> classes;

 private:
  void Append(std::string name) {
    if (const std::optional<uint32_t> number = NumberIn(name))
      by_number_.try_emplace(*number, classes.size());
    is_counting_ &= name == std::to_string(classes.size());
    by_name_.try_emplace(name, classes.size());
    by_plain_name_.try_emplace(Respell(name, Spelling::kPlain), classes.size());
    classes.push_back(std::move(name));
  }

  // Finds the label for a name. A 7 in a label file also matches a class that is named 007.
  std::optional<int32_t> Find(const LabelName& name) const {
    if (const auto found = by_name_.find(ToUtf8(name.text)); found != by_name_.end()) return found->second;
    if (const auto found = by_plain_name_.find(Respell(name.text, Spelling::kPlain));
        found != by_plain_name_.end())
      return found->second;
    const std::optional<uint32_t> number =
        name.kind == LabelName::Kind::kFolder ? std::nullopt : NumberIn(name.text);
    const auto found = number ? by_number_.find(*number) : by_number_.end();
    return found == by_number_.end() ? std::nullopt : std::optional(found->second);
  }

  absl::Status AddNames(std::vector<std::string> names, const Split& split) {
    std::erase_if(names, [&](const std::string& name) {
      return Find({LabelName::Kind::kFolder, name}).has_value();
    });
    if (names.empty()) return absl::OkStatus();
    std::sort(names.begin(), names.end(), order_ == ClassOrder::kNatural ? TimmLess : CodePointLess);
    const std::string count = Quantity(names.size(), "class", "classes");
    if (closed_) {
      return Mismatch("%s has %s that %s lacks, such as '%s'; add to the list, or correct the name",
                      split.shown, count, context_.spell("classes"), Printable(names[0]));
    }
    if (!classes.empty()) {
      context_.log(
          absl::StrFormat("%s has %s not seen before, such as '%s'; new classes take the next labels",
                          split.shown, count, Printable(names[0])));
    }
    if (!order_ && classes.empty() && context_.replaced_classes.empty() && !split.class_folders.empty())
      WarnOfOrder(names, split);
    for (const std::string& name : names) Append(ToUtf8(name));
    return absl::OkStatus();
  }

  void WarnOfOrder(const std::vector<std::string>& names, const Split& split) const {
    const auto after = std::ranges::is_sorted_until(names, TimmLess);
    if (after == names.end()) return;
    context_.log(absl::StrFormat(
        "warning: in %s, '%s' gets label %d and '%s' label %d, as in torchvision, but timm and the natural "
        "order have them the other way round; %s keeps these labels without this warning.%s",
        split.shown, Printable(after[-1]), after - names.begin() - 1, Printable(*after),
        after - names.begin(), context_.spell("class_order", "codepoint"),
        context_.invocation.OfferInstead("For the natural order", {{"class_order", "natural"}})));
  }

  // Adds classes for labels that are not folder names. Numbers are used directly as labels, unless they come
  // from a label file and existing classes have numbers as names. Returns whether they were used directly.
  absl::StatusOr<bool> AddValues(std::vector<std::string> values, bool are_positions, const Split& split) {
    if (values.empty()) return false;
    const bool are_numbers = std::all_of(values.begin(), values.end(),
                                         [](const std::string& text) { return NumberIn(text).has_value(); });
    if (!are_numbers || (!are_positions && !is_counting_ && !by_number_.empty())) {
      WarnOfLookAlikes(values, split);
      std::erase_if(values, [&](const std::string& text) {
        return Find({LabelName::Kind::kCell, text}).has_value();
      });
      RETURN_IF_ERROR(AddNames(values, split));
      return false;
    }
    uint32_t smallest = kLargestLabel, largest = 0;
    for (const std::string& text : values) {
      smallest = std::min(smallest, NumberIn(text).value_or(0));
      largest = std::max(largest, NumberIn(text).value_or(0));
    }
    if (smallest < first_number_ ||
        (largest >= classes.size() + first_number_ && (closed_ || !is_counting_))) {
      return Mismatch(
          "%s has the label %d, but the labels of its %s run from %d to %d; number both alike, or give the "
          "classes' names",
          split.shown, smallest < first_number_ ? smallest : largest,
          Quantity(classes.size(), "class", "classes"), first_number_, classes.size() - 1 + first_number_);
    }
    if (!is_counting_)
      context_.log(absl::StrFormat("%s: taking numbers as labels, so that %d is '%s'", split.shown,
                                   first_number_, Printable(classes[0])));
    while (classes.size() + first_number_ <= largest) Append(std::to_string(classes.size()));
    return true;
  }

  void WarnOfLookAlikes(const std::vector<std::string>& values, const Split& split) const {
    const auto is_number = [](const std::string& text) { return IsDigits(text); };
    const auto word = std::find_if_not(values.begin(), values.end(), is_number);
    if (word != values.end() && std::any_of(values.begin(), values.end(), is_number)) {
      context_.log(
          absl::StrFormat("%s: since '%s' is no whole number, the numbers among the labels count as names, "
                          "and get other labels",
                          split.shown, Printable(*word)));
    }
    std::map<std::string, std::string> seen;
    for (const std::string& text : values) {
      const auto [other, is_new] = seen.try_emplace(HeaderWord(text), text);
      if (is_new) continue;
      context_.log(absl::StrFormat("%s: '%s' and '%s' are two classes; spell them alike if they are one",
                                   split.shown, Printable(other->second), Printable(text)));
      return;
    }
  }

  Draft& draft_;
  const bool closed_;
  const std::optional<ClassOrder> order_;
  const uint32_t first_number_;
  const InputContext& context_;
  std::map<std::string, int32_t> by_name_, by_plain_name_;
  std::set<int32_t> used_;
  std::map<uint32_t, int32_t> by_number_;
  bool is_counting_ = true;  // The classes so far are "0", "1", "2" and so on.
};

// After an append, the classes of a dataset are no longer sorted. Sorting them when it is packed anew would
// change the labels that a model has learnt.
void KeepReplacedLabels(Draft& draft, std::vector<std::string>& classes, const InputContext& context) {
  const std::vector<std::string>& old = context.replaced_classes;
  if (std::ranges::is_sorted(old, CodePointLess)) return;
  Numbering<std::string> kept;
  for (const std::string& name : old) kept.Number(name);
  std::vector<int32_t> labels;
  labels.reserve(classes.size());
  for (const std::string& name : classes) labels.push_back(kept.Number(name));
  if (kept.size() != classes.size() || std::ranges::is_sorted(labels)) return;
  context.log(
      "keeping the labels of the dataset that is replaced; pack into a new folder to number the classes "
      "afresh");
  for (size_t label = 0; label < classes.size(); ++label) classes[label] = kept[label];
  for (auto& [name, split] : draft.splits) {
    for (Catalog::Entry& sample : split.catalog.entries()) {
      if (sample.label != kNoLabel) sample.label = labels[sample.label];
    }
  }
}

}  // namespace

absl::StatusOr<std::vector<std::string>> NumberClasses(Draft& draft, ListedClasses start,
                                                       const LabelOptions& options,
                                                       const InputContext& context) {
  const auto is_a_label = [&](const std::string& line) {
    return draft.labels.contains({LabelName::Kind::kFolder, line}) ||
           draft.labels.contains({LabelName::Kind::kCell, line});
  };
  if (start.lines.size() == start.names.size() && std::ranges::any_of(start.lines, is_a_label))
    start = {start.lines};
  if (start.first_number > 0) {
    context.log(absl::StrFormat(
        "%s numbers its classes from 1, and labels count from 0, so its class 1, '%s', gets label 0",
        Printable(options.classes), Printable(start.names[0])));
  }
  ClassList list(draft, std::move(start), options, context);
  for (auto& [name, split] : draft.splits) RETURN_IF_ERROR(list.Number(split));
  if (!options.classes.empty()) {
    list.ReportUnused();
  } else if (!options.order && draft.declared_classes.empty()) {
    KeepReplacedLabels(draft, list.classes, context);
  }
  return std::move(list.classes);
}

}  // namespace shardpack
