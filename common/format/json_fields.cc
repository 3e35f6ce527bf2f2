#include "common/format/json_fields.h"

#include "common/base/hash.h"

namespace shardpack {

absl::StatusOr<Json> ParseJsonObject(std::string_view text,
                                     const std::function<bool(const std::string&, const Json&)>& on_element) {
  constexpr int kMaxDepth = 64;
  std::string key;
  const auto visit = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kMaxDepth) throw std::length_error("nested too deeply");
    if (depth == 1 && event == Json::parse_event_t::key) key = value.get<std::string>();
    return !(depth == 2 && event == Json::parse_event_t::object_end && on_element && on_element(key, value));
  };
  try {
    Json json = Json::parse(text, visit);
    if (json.is_object()) return json;
    return Damaged("it is not a JSON object");
  } catch (const Json::parse_error& error) {
    return Damaged("it is not valid JSON at byte %d", error.byte);
  } catch (const Json::exception&) {
    return Damaged("it holds a number that is out of range");
  } catch (const std::length_error&) {
    return Damaged("its JSON is nested more than %d deep", kMaxDepth);
  }
}

uint64_t JsonFields::Count(const char* key, uint64_t most) {
  const Json* value = Find(key, Json::value_t::number_unsigned);
  if (value != nullptr && value->get<uint64_t>() <= most) return value->get<uint64_t>();
  Reject(key);
  return 0;
}

uint64_t JsonFields::Hex(const char* key) {
  const std::optional<uint64_t> hash = HashFromHex(Text(key));
  if (!hash) Reject(key);
  return hash.value_or(0);
}

bool JsonFields::Flag(const char* key) {
  const Json* value = Find(key, Json::value_t::boolean);
  return value != nullptr && value->get<bool>();
}

std::string JsonFields::Text(const char* key) {
  const Json* value = Find(key, Json::value_t::string);
  return value != nullptr ? value->get<std::string>() : "";
}

std::vector<std::string> JsonFields::Texts(const char* key) {
  std::vector<std::string> texts;
  for (const Json& value : List(key)) {
    if (value.is_string()) {
      texts.push_back(value.get<std::string>());
    } else {
      Reject(key);
    }
  }
  return texts;
}

const Json& JsonFields::List(const char* key) {
  static const Json empty = Json::array();
  const Json* value = Find(key, Json::value_t::array);
  return value != nullptr ? *value : empty;
}

const Json* JsonFields::Find(const char* key, Json::value_t type) {
  const auto found = object_.find(key);
  if (found != object_.end() && found->type() == type) return &*found;
  Reject(key);
  return nullptr;
}

void JsonFields::Reject(const char* key) {
  if (status_.ok()) status_ = Damaged("its key \"%s\" is missing or invalid", key);
}

}  // namespace shardpack
