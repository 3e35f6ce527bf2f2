#include "common/format/flat_json.h"

#include "common/base/text.h"
#include "common/format/json_fields.h"

namespace shardpack {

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
  ASSIGN_OR_RETURN(const Json object, ParseJsonObject(text));
  std::map<std::string, std::string> cells;
  for (const auto& member : object.items()) {
    const Json& whole = member.value();
    const Json& value = whole.is_array() && whole.size() == 1 && whole[0].is_primitive() ? whole[0] : whole;
    cells[member.key()] = value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
  }
  return cells;
}

std::optional<std::vector<std::string>> ParseJsonStrings(std::string_view array) {
  const absl::StatusOr<Json> object = ParseJsonObject(absl::StrFormat("{\"strings\": %s}", array));
  if (!object.ok()) return std::nullopt;
  JsonFields fields(*object);
  std::vector<std::string> strings = fields.Texts("strings");
  if (!fields.status().ok()) return std::nullopt;
  return strings;
}

std::string JsonList(const std::vector<std::string>& texts) {
  std::string list;
  for (const std::string& text : texts) list += (list.empty() ? "" : ", ") + JsonString(text);
  return "[" + list + "]";
}

}  // namespace shardpack
