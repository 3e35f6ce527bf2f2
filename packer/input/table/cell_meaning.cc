#include "packer/input/table/cell_meaning.h"

#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/base/file_names.h"
#include "common/base/units.h"
#include "packer/input/table/cell_types.h"
#include "packer/input/table/headings.h"

namespace shardpack {
namespace {

using Cells = std::vector<std::string_view>;

std::vector<std::string> PartsOf(std::string_view cell, char separator) {
  std::vector<std::string> parts = absl::StrSplit(std::string(cell), separator, absl::SkipWhitespace());
  for (std::string& part : parts) part = std::string(TrimCell(part));
  return parts;
}

bool IsListText(std::string_view cell) { return cell.starts_with('[') && cell.ends_with(']'); }

bool AreMeasurements(const std::string& heading, const std::set<std::string_view>& values) {
  constexpr double kLargestGrade = 20;
  bool has_fraction = false, has_large = false;
  for (const std::string_view value : values) {
    std::string text(value);
    std::ranges::replace(text, ',', '.');
    double number = 0;
    if (IsMissingNumber(value)) continue;
    if (!absl::SimpleAtod(text, &number)) return false;
    has_fraction |= text.find('.') != std::string::npos;
    has_large |= number > kLargestGrade;
  }
  // Classes may have codes such as 1.2, and small whole numbers are usually grades.
  if (heading.starts_with("class") || heading.starts_with("categor")) return false;
  return has_fraction ||
         (has_large && IsOneOf(heading, {"age", "price", "count", "score", "weight", "height", "width",
                                         "length", "size", "area", "distance", "mass"}));
}

bool AreCaptions(const std::string& heading, const std::set<std::string_view>& values, size_t cells) {
  // The names of cars and aircraft run to six words.
  const size_t words_of_a_sentence = heading == "label" ? 7 : 5;
  if (heading.starts_with("caption") || heading.starts_with("prompt")) return true;
  if (values.size() * 2 <= cells || heading.starts_with("class") || heading.starts_with("categor"))
    return false;
  size_t words = 0;
  for (const std::string_view value : values) words += std::ranges::count(value, ' ') + 1;
  return words >= words_of_a_sentence * values.size() ||
         (words > values.size() &&
          IsOneOf(heading, {"text", "description", "sentence", "alt", "alttext", "title"}));
}

// True for "animal;cat" and "animal;dog": they are equally deep, and the last part tells the whole.
bool AreLineages(const Cells& values, char separator) {
  std::set<std::string> leaves;
  return std::ranges::all_of(values, [&](std::string_view value) {
    const std::vector<std::string> parts = PartsOf(value, separator);
    return !parts.empty() && parts.size() == PartsOf(values[0], separator).size() &&
           leaves.insert(parts.back()).second;
  });
}

bool AreTags(const std::string& heading, const Cells& values) {
  if (std::ranges::any_of(values, IsListText)) return true;
  const char separator = TagSeparator(values);
  std::set<std::string> seen;
  bool has_several = false, recurs = false, are_numbers = true;
  for (const std::string_view value : values) {
    const std::vector<std::string> parts = PartsOf(value, separator);
    has_several |= parts.size() > 1;
    for (const std::string& part : std::set(parts.begin(), parts.end())) {
      recurs |= !seen.insert(part).second;
      are_numbers &= IsDigits(part);
    }
  }
  if (!has_several) return false;
  if (IsOneOf(heading, {"tags", "keywords", "genres", "attributes"}) || are_numbers) return true;
  const bool is_plural = heading.ends_with('s') && !IsOneOf(heading, {"class", "species"});
  if (separator == '|' || separator == ';')
    return is_plural || ((recurs || separator == '|') && !AreLineages(values, separator));
  // The names of classes hold spaces and commas too.
  return is_plural && !FindJoinedLabels(values).empty();
}

}  // namespace

std::string_view MeaningName(Meaning meaning) {
  constexpr std::string_view kNames[] = {"classes", "tags", "captions", "measurements", "splits"};
  return kNames[static_cast<int>(meaning)];
}

Meaning MeaningOf(std::string_view heading, const Cells& cells) {
  const std::string word = HeaderWord(heading);
  std::vector<std::string> labels(cells.size());
  std::ranges::transform(cells, labels.begin(), AsLabel);
  std::set<std::string_view> values(labels.begin(), labels.end());
  values.erase("");
  if (IsOneOf(word, {"split", "subset", "partition"})) return Meaning::kSplits;
  if (AreMeasurements(word, values)) return Meaning::kMeasurements;
  if (AreTags(word, {values.begin(), values.end()})) return Meaning::kTags;
  const bool has_text = AreCaptions(word, values, cells.size() - std::ranges::count(cells, ""));
  return has_text ? Meaning::kCaptions : Meaning::kClasses;
}

std::string_view FindJoinedLabels(const Cells& cells) {
  const std::set<std::string_view> whole(cells.begin(), cells.end());
  const char separator = TagSeparator(cells);
  for (const std::string_view cell : whole) {
    const std::vector<std::string> parts = PartsOf(cell, separator);
    if (parts.size() > 1 &&
        std::ranges::all_of(parts, [&](const auto& part) { return whole.contains(part); }))
      return cell;
  }
  return "";
}

char TagSeparator(const Cells& cells) {
  for (const char separator : {'|', ';', ','}) {
    if (std::ranges::any_of(cells, [&](std::string_view cell) { return cell.find(separator) != cell.npos; }))
      return separator;
  }
  return ' ';
}

Cell SplitTags(std::string_view cell, char separator) {
  if (std::optional<Cell> list = ReadList(cell)) return *std::move(list);
  Cell tags{.is_list = true};
  for (std::string& part : PartsOf(cell, separator)) {
    const std::optional<int64_t> number = ParseInteger<int64_t>(part);
    tags.values.push_back(number && std::to_string(*number) == part ? Scalar(*number)
                                                                    : Scalar(std::move(part)));
  }
  return tags;
}

}  // namespace shardpack
