#include "common/format/flat_json.h"

#include <cmath>
#include <sstream>

#include "common/base/text.h"
#include "common/format/json_fields.h"
#include "common/format/strict_json.h"

namespace shardpack {
namespace {

// Also takes NaN and Infinity. An error is that of the text as given, so that its byte position is right.
absl::StatusOr<Json> ParseFromPython(std::string_view text) {
  absl::StatusOr<Json> json = ParseJson(text);
  if (json.ok()) return json;
  std::stringbuf source{std::string(text)};
  StrictJson strict(source);
  const absl::StatusOr<Json> second = ParseJson(std::string(std::istreambuf_iterator<char>(&strict), {}));
  return second.ok() ? second : json;
}

absl::StatusOr<Json> ParseObjectFromPython(std::string_view text) {
  return OnlyObject(ParseFromPython(text));
}

Scalar ScalarFromJson(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float()) {
    const double real = value.get<double>();
    // StrictJson writes Infinity as the largest double, which doubling turns back.
    return std::abs(real) == std::numeric_limits<double>::max() ? real * 2 : real;
  }
  const bool fits = value.is_number() && (!value.is_number_unsigned() || value.get<uint64_t>() <= INT64_MAX);
  return fits ? Scalar(value.get<int64_t>()) : Scalar(value.dump());
}

Cell CellFromJson(const Json& value) {
  if (value.is_null()) return {};
  const auto is_scalar = [](const Json& item) { return item.is_primitive() && !item.is_null(); };
  if (!value.is_array() || !std::all_of(value.begin(), value.end(), is_scalar))
    return Cell::Of(ScalarFromJson(value));
  Cell list{.is_list = true};
  for (const Json& item : value) list.values.push_back(ScalarFromJson(item));
  return list;
}

}  // namespace

absl::StatusOr<NamedCells> ParseJsonRow(std::string_view text) {
  ASSIGN_OR_RETURN(const Json object, ParseObjectFromPython(text));
  NamedCells cells;
  for (const auto& member : object.items()) cells.emplace_back(member.key(), CellFromJson(member.value()));
  return cells;
}

bool PickJsonKeys(std::string_view text, const std::vector<std::string>& keys, NamedCells& cells) {
  const absl::StatusOr<Json> object = ParseObjectFromPython(text);
  if (!object.ok()) return false;
  for (const std::string& key : keys) {
    auto found = object->find(key);
    if (found == object->end()) {
      found = object->begin();
      while (found != object->end() && !IsSameColumnName(found.key(), key)) ++found;
    }
    if (found != object->end()) cells.emplace_back(key, CellFromJson(*found));
  }
  return true;
}

absl::StatusOr<std::optional<Cell>> ParseJsonMember(std::string_view text, const std::string& key) {
  // The library stops at a NUL and skips a byte order mark, and the caller's parser would do neither.
  if (text.find('\0') != text.npos || text.starts_with('\xEF') ||
      (key.empty() && !ParseFromPython(text).ok()))
    return Damaged("it is not valid JSON");
  if (key.empty()) return std::optional(Cell());
  ASSIGN_OR_RETURN(const Json object, ParseObjectFromPython(text));
  const auto found = object.find(key);
  return found != object.end() ? std::optional(CellFromJson(*found)) : std::nullopt;
}

std::optional<std::map<std::string, std::string>> ParseFlatJson(std::string_view text) {
  const absl::StatusOr<Json> object = ParseJsonObject(text);
  if (!object.ok()) return std::nullopt;
  std::map<std::string, std::string> members;
  for (const auto& member : object->items()) {
    if (member.value().is_string()) members[member.key()] = member.value().get<std::string>();
    if (member.value().is_number()) members[member.key()] = member.value().dump();
  }
  return members;
}

absl::StatusOr<std::map<std::string, std::string>> ParseJsonCells(std::string_view text) {
  ASSIGN_OR_RETURN(const Json object, ParseObjectFromPython(text));
  std::map<std::string, std::string> cells;
  for (const auto& member : object.items()) {
    const Json& whole = member.value();
    const Json& value = whole.is_array() && whole.size() == 1 && whole[0].is_primitive() ? whole[0] : whole;
    cells[member.key()] = value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
  }
  return cells;
}

std::optional<std::vector<std::string>> ParseJsonStrings(std::string_view array) {
  const absl::StatusOr<Json> json = ParseJson(array);
  if (!json.ok() || !json->is_array() ||
      !std::all_of(json->begin(), json->end(), std::mem_fn(&Json::is_string)))
    return std::nullopt;
  return json->get<std::vector<std::string>>();
}

std::string JsonList(const std::vector<std::string>& texts) {
  std::string list;
  for (const std::string& text : texts) list += (list.empty() ? "" : ", ") + JsonString(text);
  return "[" + list + "]";
}

}  // namespace shardpack
