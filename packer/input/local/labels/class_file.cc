#include "packer/input/local/labels/class_file.h"

#include <filesystem>
#include <map>

#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/base/text_file.h"
#include "common/base/units.h"
#include "common/dataset/stored_dataset.h"
#include "common/format/flat_json.h"
#include "common/format/limits.h"
#include "packer/input/table/cell_types.h"
#include "packer/input/table/headings.h"

namespace shardpack {
namespace {

absl::StatusOr<std::vector<std::string>> DatasetClasses(std::string location, const Log& log,
                                                        OptionSpelling spell) {
  // All splits share one list of classes, so the first split will do.
  const auto splits = StoredDataset::ListSplits(location, {.log = log});
  if (splits.ok() && !splits->empty()) location = JoinPath(location, splits->front());
  ASSIGN_OR_RETURN(const std::shared_ptr<StoredDataset> dataset, StoredDataset::Open(location, {.log = log}));
  if (dataset->manifest().classes.empty())
    return Mismatch("the dataset that %s names has no classes; name a labelled one", spell("classes"));
  return dataset->manifest().classes;
}

constexpr std::string_view kSeparators = " \t,;:=";

// The first word of a line, and what follows its separator.
std::pair<std::string_view, std::string_view> Divide(std::string_view line) {
  const size_t end = std::min(line.find_first_of(kSeparators), line.size());
  std::string_view rest = line.substr(std::min(line.find_first_not_of(kSeparators, end), line.size()));
  std::string_view word = line.substr(0, end);
  // As in "1. cat", "1) cat" and "1 - cat".
  if (word.ends_with('.') || word.ends_with(')')) word.remove_suffix(1);
  if (rest.starts_with("- ")) rest.remove_prefix(2);
  if (rest.size() >= 2 && (rest[0] == '"' || rest[0] == '\'') && rest.back() == rest[0])
    rest = rest.substr(1, rest.size() - 2);
  return {word, rest};
}

bool IsNumbered(const TextLine& line) {
  const auto [word, rest] = Divide(line.text);
  return IsDigits(word) && !rest.empty();
}

bool IsNameHeading(std::string_view cell) {
  return IsOneOf(HeaderWord(cell), {"class", "classes", "classname", "classnames", "label", "labels",
                                    "labelname", "name", "names", "category", "categories", "wnid"});
}

bool IsNumberHeading(std::string_view cell) {
  return IsOneOf(HeaderWord(cell), {"id", "index", "idx", "number", "label", "classid", "labelid", "wnid"});
}

// Rewrites a table of numbers and names as lines of "NUMBER NAME". Empty if the text is not such a table.
absl::StatusOr<std::vector<TextLine>> ReadNumberedTable(std::string_view text) {
  RecordReader reader(text);
  std::vector<TextLine> lines;
  Record header, row;
  size_t number = 0, name = 0;
  while (reader.separator() != ' ' && reader.Next(row).value_or(false)) {
    const std::vector<std::string>& cells = row.cells;
    if (lines.empty()) {
      number =
          std::find_if(cells.begin(), cells.end(), [](const auto& cell) { return IsDigits(AsLabel(cell)); }) -
          cells.begin();
      if (number == cells.size() || cells.size() < 2) {
        if (std::any_of(cells.begin(), cells.end(), IsNameHeading)) header = row;
        continue;
      }
      // "0 tench, Tinca tinca" and "Boeing, 747" are plain lines that contain a comma, not rows of a table.
      if (header.cells.empty() && AsLabel(cells[number]) != "0" && number != 0) break;
      const auto is_name = [&](size_t column) {
        return column != number && column < header.cells.size() && IsNameHeading(header.cells[column]);
      };
      while (name < cells.size() && !is_name(name)) ++name;
      if (name == cells.size()) name = number == 0 ? 1 : 0;
    }
    if (std::max(number, name) >= cells.size() || !IsDigits(AsLabel(cells[number])) || cells[name].empty())
      return Damaged("line %d lacks a number or a name; give both on each line, or only names", row.line);
    // Rejoin a name that the separator has split, such as "tench, Tinca tinca".
    std::string whole = cells[name];
    for (size_t i = name + 1; header.cells.empty() && number < name && i < cells.size(); ++i)
      whole += reader.separator() + (" " + cells[i]);
    lines.push_back({row.line, AsLabel(cells[number]) + " " + FromLegacyText(whole)});
  }
  return lines;
}

// One name on each line.
std::vector<TextLine> ReadLines(std::string_view text, const std::string& shown, const Log& log) {
  std::vector<TextLine> lines = SplitList(text);
  // A spreadsheet pads rows with separators.
  for (TextLine& line : lines)
    line.text = FromLegacyText(TrimCell(line.text.substr(0, line.text.find_last_not_of(",;\t") + 1)));
  std::erase_if(lines, [](const TextLine& line) { return line.text.empty() || line.text.starts_with("# "); });
  if (lines.empty()) return lines;
  const auto [first, rest] = Divide(lines[0].text);
  const bool heads_numbers = lines.size() > 2 && !IsNumbered(lines[0]) &&
                             Divide(lines[1].text).first == "0" &&
                             std::all_of(lines.begin() + 1, lines.end(), IsNumbered);
  if (heads_numbers || IsNameHeading(lines[0].text) || (IsNumberHeading(first) && IsNameHeading(rest)) ||
      (IsNameHeading(first) && IsNumberHeading(rest))) {
    log(absl::StrFormat("%s: taking '%s' for a heading, not a class", shown, Printable(lines[0].text)));
    lines.erase(lines.begin());
  }
  return lines;
}

// Rewrites an object between numbers and names, either way round, as lines of "NUMBER NAME".
absl::StatusOr<std::vector<TextLine>> ReadJsonObject(std::string_view text) {
  const absl::StatusOr<NamedCells> members = ParseJsonRow(text);
  if (!members.ok())
    return Damaged("its JSON cannot be read (%s); check that it is complete", members.status().message());
  for (const auto& [key, cell] : *members) {
    // A Hugging Face model's config.json holds the object.
    if (key == "id2label" && cell.Text().starts_with('{')) return ReadJsonObject(cell.Text());
  }
  std::vector<TextLine> lines;
  for (const auto& [key, cell] : *members) {
    // Of ["n01440764", "tench"], the first is the folder's name.
    const std::string value(TrimCell(cell.values.empty() ? "" : Cell::Of(cell.values[0]).Text()));
    const bool is_name_first = cell.type().kind == ValueKind::kInteger || (!IsDigits(key) && IsDigits(value));
    if (value.empty() || value.starts_with('{') || (!is_name_first && !IsDigits(key) && !IsWordNetId(key))) {
      return Damaged(
          "its member '%s' is not a number and a name; give an object like {\"0\": \"cat\"}, or an array of "
          "names",
          Printable(key.substr(0, 80)));
    }
    lines.push_back({lines.size() + 1,
                     absl::StrFormat("%s %s", is_name_first ? value : key, is_name_first ? key : value)});
  }
  return lines;
}

// Turns "cat 1" into "1 cat", if the lines are numbered like that. Names such as "Type 1" and "Type 2" stay.
void PutNumbersFirst(std::vector<TextLine>& lines) {
  std::vector<TextLine> turned;
  std::set<std::string_view> names;
  std::set<size_t> numbers;
  for (const TextLine& line : lines) {
    const std::string_view text = line.text;
    const size_t last = text.find_last_of(kSeparators) + 1;
    const std::optional<size_t> number = ParseInteger<size_t>(text.substr(last));
    const std::string_view name = text.substr(0, text.substr(0, last).find_last_not_of(kSeparators) + 1);
    if (!number || name.empty() || !names.insert(Unquoted(name)).second || !numbers.insert(*number).second)
      return;
    turned.push_back({line.number, absl::StrFormat("%d %s", *number, name)});
  }
  if (lines.size() > 1 && *numbers.begin() <= 1 && *numbers.rbegin() - *numbers.begin() + 1 == lines.size())
    lines = std::move(turned);
}

// Reduces lines to class names, and returns the first number. "0 cat", "0,cat" and "cat 0" give cat the
// first label, and "n01440764 tench" keeps the id.
absl::StatusOr<uint32_t> TakeNames(std::vector<TextLine>& lines) {
  const auto all = [&](const auto& test) {
    return std::ranges::all_of(lines, [&](const TextLine& line) { return test(Divide(line.text)); });
  };
  if (!std::ranges::all_of(lines, IsNumbered)) PutNumbersFirst(lines);
  uint32_t first = 0;
  if (std::ranges::all_of(lines, IsNumbered)) {
    first = all([](const auto& parts) { return ParseInteger<size_t>(parts.first) != 0; });
    std::vector<TextLine> numbered(lines.size());
    for (const TextLine& line : lines) {
      const auto [digits, name] = Divide(line.text);
      const size_t label = ParseInteger<size_t>(digits).value_or(SIZE_MAX) - first;
      if (label >= lines.size() || numbered[label].number != 0) {
        return Damaged(
            "line %d has the number %s, but they must run from %d to %d, each once; number the lines so, or "
            "leave the numbers out",
            line.number, digits, first, lines.size() - 1 + first);
      }
      numbered[label] = {line.number, std::string(name)};
    }
    lines = std::move(numbered);
  } else if (all([](const auto& parts) { return IsWordNetId(parts.first); })) {
    for (TextLine& line : lines) line.text.resize(Divide(line.text).first.size());
  }
  return first;
}

absl::StatusOr<ListedClasses> ParseClasses(std::string_view text, const std::string& shown, const Log& log) {
  if (static_cast<size_t>(std::count(text.begin(), text.end(), '\n')) > kMaxClassNames) {
    return Unsupported("it is over the limit of %s lines; list each class once", FormatCount(kMaxClassNames));
  }
  ListedClasses classes;
  std::vector<TextLine> lines;
  // JSON that was copied from a page may have comments or fences around it.
  std::string_view json = SkipComments(text);
  if (json.ends_with("```")) json = TrimCell(json.substr(0, json.size() - 3));
  if (json.starts_with('[') && json.ends_with(']')) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ParseJsonNames(json));
    for (const std::string& name : names) lines.push_back({lines.size() + 1, name});
  } else {
    const bool is_object = json.starts_with('{');
    ASSIGN_OR_RETURN(lines, is_object ? ReadJsonObject(json) : ReadNumberedTable(text));
    if (lines.empty() && !is_object) lines = ReadLines(text, shown, log);
    for (const TextLine& line : lines) classes.lines.push_back(line.text);
    ASSIGN_OR_RETURN(classes.first_number, TakeNames(lines));
  }
  if (lines.empty()) return Damaged("it names no class; give one name on each line");
  std::map<std::string, size_t> seen;
  for (const TextLine& line : lines) {
    if (line.text.size() > kLongestPath) {
      return Unsupported("line %d has a name over the limit of %d bytes; give one name on each line",
                         line.number, kLongestPath);
    }
    if (const auto [earlier, is_new] = seen.try_emplace(line.text, line.number); !is_new) {
      return Damaged("'%s' is on both line %d and line %d; give each class a name of its own",
                     Printable(line.text), earlier->second, line.number);
    }
    classes.names.push_back(line.text);
  }
  return classes;
}

absl::StatusOr<ListedClasses> LoadClasses(const std::string& location, const TextReading& reading,
                                          OptionSpelling spell) {
  std::error_code error;
  const bool is_manifest = BaseName(location) == kManifestName;
  if (is_manifest || location.find("://") != std::string::npos ||
      std::filesystem::is_directory(location, error)) {
    ASSIGN_OR_RETURN(
        std::vector<std::string> names,
        DatasetClasses(is_manifest ? SplitLocation(location).folder : location, reading.log, spell));
    return ListedClasses{std::move(names)};
  }
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(location, reading));
  auto classes = ParseClasses(text, Printable(location), reading.log);
  if (!classes.ok()) return Annotate(classes.status(), Printable(location) + ": ");
  return classes;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ReadClasses(const std::string& location, const TextReading& reading,
                                                     OptionSpelling spell) {
  ASSIGN_OR_RETURN(ListedClasses classes, LoadClasses(location, reading, spell));
  if (classes.first_number > 0) {
    reading.log(Printable(location) + " numbers its classes from 1, so label 0 goes to an empty class");
    classes.names.insert(classes.names.begin(), std::ranges::count(classes.names, "0") == 0 ? "0" : "(none)");
  }
  return std::move(classes.names);
}

absl::StatusOr<ListedClasses> StartingClasses(const std::string& location, const InputContext& context) {
  std::vector<std::string> classes = context.known_classes;
  if (location.empty()) return ListedClasses{classes};
  ASSIGN_OR_RETURN(ListedClasses file, LoadClasses(location, context.reading(), context.spell));
  if (!classes.empty() && !file.lines.empty() && classes[0] == file.lines[0]) file = {file.lines};
  const std::vector<std::string>& listed = file.names;
  const auto [known, other] = std::mismatch(classes.begin(), classes.end(), listed.begin(), listed.end());
  if (known != classes.end() && other != listed.end()) {
    return Mismatch("label %d is '%s' in the dataset, but '%s' for %s; leave %s out, or correct the list",
                    known - classes.begin(), Printable(*known), Printable(*other), context.spell("classes"),
                    context.spell("classes"));
  }
  classes.insert(classes.end(), other, listed.end());
  return ListedClasses{std::move(classes), file.first_number, std::move(file.lines)};
}

}  // namespace shardpack
