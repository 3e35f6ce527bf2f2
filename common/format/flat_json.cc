#include "common/format/flat_json.h"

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

}  // namespace shardpack
