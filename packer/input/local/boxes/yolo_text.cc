#include "packer/input/local/boxes/yolo_text.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/base/text_file.h"
#include "common/base/units.h"
#include "packer/input/local/labels/class_numbers.h"

namespace shardpack {
namespace {

constexpr size_t kBoxValues = 5;

std::vector<std::string> LinesOf(std::string_view text) { return absl::StrSplit(std::string(text), '\n'); }

// Commas part the values only if nothing else does. Otherwise they are decimal commas, or mere decoration.
std::vector<std::string> ValuesOf(const std::string& line) {
  const std::string plain = absl::StrReplaceAll(
      line.substr(0, line.find('#')),
      {{"\",\"", " "}, {",\"", " "}, {"\"", " "}, {"\xC2\xA0", " "}, {"\xE2\x88\x92", "-"}});
  std::vector<std::string> values = absl::StrSplit(plain, absl::ByAnyChar(" \t;|"), absl::SkipEmpty());
  for (std::string& value : values) {
    value.erase(value.find_last_not_of(',') + 1);
    value.erase(0, value.find_first_not_of(','));
    std::ranges::replace(value, ',', '.');
  }
  std::erase(values, "");
  if (values.size() >= kBoxValues) return values;
  return absl::StrSplit(plain, absl::ByAnyChar(" \t;|,"), absl::SkipEmpty());
}

YoloRow RowFrom(const std::vector<std::string>& values, bool has_keypoints) {
  std::vector<double> numbers(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!absl::SimpleAtod(values[i], &numbers[i]) || !std::isfinite(numbers[i]))
      return {.fault = "'" + Printable(values[i].substr(0, 40)) + "' is not a number"};
  }
  // A sixth value is a confidence or the number of a track.
  const bool is_polygon = numbers.size() > kBoxValues + 1 && !has_keypoints;
  if (numbers.size() < kBoxValues || (is_polygon && numbers.size() % 2 == 0))
    return {.fault =
                absl::StrFormat("it has %s, which is neither a class and a box nor a class and a polygon",
                                Quantity(numbers.size(), "value"))};
  if (numbers[0] < 0 || numbers[0] > kLargestLabel || numbers[0] != std::floor(numbers[0]))
    return {.fault = absl::StrFormat("its class %g is no whole number from 0 to %s", numbers[0],
                                     FormatCount(kLargestLabel))};
  const auto label = static_cast<int32_t>(numbers[0]);
  if (!is_polygon)
    return {.box = {numbers[1] - numbers[3] / 2, numbers[2] - numbers[4] / 2, numbers[3], numbers[4], label}};
  double left = INFINITY, top = INFINITY, right = -INFINITY, bottom = -INFINITY;
  for (size_t i = 1; i < numbers.size(); i += 2) {
    std::tie(left, right) = std::pair(std::min(left, numbers[i]), std::max(right, numbers[i]));
    std::tie(top, bottom) = std::pair(std::min(top, numbers[i + 1]), std::max(bottom, numbers[i + 1]));
  }
  return {.box = {left, top, right - left, bottom - top, label}};
}

// Cuts YAML at the separators that are not in quotes, and drops its comments.
std::vector<std::string> SplitYaml(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts(1);
  char quote = 0, before = '\n';  // The second is the last that was no blank.
  for (size_t i = 0; i < text.size(); ++i) {
    const char next = text[i];
    if (quote == 0 && next == '#' && (i == 0 || absl::ascii_isspace(text[i - 1]))) {
      i = std::min(text.find('\n', i), text.size()) - 1;
      continue;
    }
    // A quote opens only a whole value, so that the one in "children's" is text.
    const bool may_open = std::string_view("\n[{,:-'").find(before) != std::string_view::npos;
    if (next == quote || (quote == 0 && may_open && (next == '"' || next == '\''))) quote ^= next;
    if (next != ' ' && next != '\t') before = next;
    if (quote == 0 && separators.find(next) != separators.npos) {
      parts.emplace_back();
    } else {
      parts.back().push_back(next);
    }
  }
  return parts;
}

std::string YamlText(std::string_view value) {
  value = Trim(value);
  if (value.size() < 2 || (value[0] != '"' && value[0] != '\'') || value.back() != value[0])
    return std::string(value);
  return absl::StrReplaceAll(std::string(value.substr(1, value.size() - 2)), {{"''", "'"}});
}

}  // namespace

std::vector<YoloRow> ParseYoloRows(std::string_view text, bool has_keypoints) {
  std::vector<YoloRow> rows;
  std::set<std::tuple<int32_t, double, double, double, double>> seen;
  size_t number = 0;
  for (const std::string& line : LinesOf(text)) {
    ++number;
    const std::vector<std::string> values = ValuesOf(line);
    // A title or a header, such as "class x1 y1 x2 y2", comes first and has no value that is a number.
    const auto is_number = [](const std::string& value) {
      return value.find_first_not_of("0123456789.+-eE") == value.npos &&
             std::ranges::any_of(value, absl::ascii_isdigit);
    };
    if (values.empty() || (rows.empty() && std::ranges::none_of(values, is_number))) continue;
    YoloRow row = RowFrom(values, has_keypoints);
    row.line = number;
    const SampleObjects::Object& box = row.box;
    if (!row.fault.empty() || seen.emplace(box.label, box.x, box.y, box.width, box.height).second)
      rows.push_back(std::move(row));
  }
  return rows;
}

absl::StatusOr<YoloNames> ParseYoloYaml(std::string_view text) {
  YoloNames parsed;
  std::string value;
  bool in_names = false;
  for (const std::string& line : SplitYaml(text, "\n")) {
    const bool starts_key = !line.empty() &&
                            (absl::ascii_isalpha(line[0]) || line[0] == '"' || line[0] == '\'') &&
                            line.find(':') != line.npos;
    const std::string key = starts_key ? AsciiLower(YamlText(line.substr(0, line.find(':')))) : "";
    parsed.has_keypoints |= key == "kpt_shape";
    if (starts_key) in_names = key == "names";
    if (in_names) value += line.substr(starts_key ? line.find(':') + 1 : 0) + "\n";
  }
  const std::string_view all = Trim(value);
  const bool is_flow = all.starts_with('[') || all.starts_with('{');
  if (is_flow && !all.ends_with(all[0] == '[' ? ']' : '}')) return Damaged("its list of names is not closed");
  for (const std::string& part :
       is_flow ? SplitYaml(all.substr(1, all.size() - 2), ",") : SplitYaml(all, "\n")) {
    std::string_view item = Trim(part);
    if (item.empty()) continue;
    std::optional<int32_t> label = parsed.names.size();
    if (!is_flow && item.starts_with('-')) {
      item.remove_prefix(1);
    } else if (!all.starts_with('[')) {
      label = item.find(':') == item.npos ? std::nullopt
                                          : ParseInteger<int32_t>(YamlText(item.substr(0, item.find(':'))));
      item.remove_prefix(item.find(':') + 1);
    }
    if (!label || *label < 0 || *label > static_cast<int32_t>(kLargestLabel) ||
        !parsed.names.emplace(*label, FromLegacyText(YamlText(item))).second)
      return Damaged("among its names, '%s' has no number of its own",
                     Printable(std::string(Trim(part)).substr(0, 60)));
  }
  return parsed;
}

bool IsYaml(std::string_view path) { return IsOneOf(ExtensionOf(path), {"yaml", "yml"}); }

bool IsYoloNameList(std::string_view path) {
  return AsciiLower(BaseName(path)) == "classes.txt" || IsOneOf(ExtensionOf(path), {"names", "labels"});
}

bool MayBeYoloFile(std::string_view path) {
  return IsYaml(path) || IsOneOf(ExtensionOf(path), {"txt", "names", "labels"});
}

bool IsWorthKeepingForYolo(std::string_view path, const std::string& bytes) {
  if (IsYaml(path) || IsYoloNameList(path)) return true;
  // Captions are not kept. They have more letters than digits.
  return std::ranges::count_if(bytes, absl::ascii_isdigit) >=
             std::ranges::count_if(bytes, absl::ascii_isalpha) ||
         ("/" + AsciiLower(path)).find("/labels/") != std::string::npos;
}

}  // namespace shardpack
