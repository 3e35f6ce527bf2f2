#include "common/format/sample_metadata.h"

#include <charconv>

#include "common/format/json_fields.h"

namespace shardpack {
namespace {

absl::StatusOr<std::string> FromHex(std::string_view hex, const char* key) {
  std::string bytes;
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    uint8_t byte = 0;
    if (std::from_chars(hex.data(), hex.data() + 2, byte, 16).ptr != hex.data() + 2) break;
    bytes.push_back(static_cast<char>(byte));
  }
  if (!hex.empty()) return Damaged("its key \"%s\" is not hexadecimal", key);
  return bytes;
}

absl::StatusOr<std::map<std::string, std::string>> Paths(const Json& json, const char* key) {
  std::map<std::string, std::string> paths;
  const auto found = json.find(key);
  if (found == json.end()) return paths;
  if (!found->is_object()) return Damaged("its key \"%s\" is invalid", key);
  for (const auto& entry : found->items()) {
    if (!entry.value().is_string()) return Damaged("its key \"%s\" is invalid", key);
    paths[entry.key()] = entry.value().get<std::string>();
  }
  return paths;
}

}  // namespace

absl::StatusOr<SampleMetadata> ParseSampleMetadata(std::string_view text) {
  ASSIGN_OR_RETURN(const Json json, ParseJsonObject(text));
  JsonFields fields(json);
  SampleMetadata metadata{.source_path = fields.Text("source")};
  if (fields.Has("class")) metadata.class_name = fields.Text("class");
  if (fields.Has("source_hex")) {
    ASSIGN_OR_RETURN(metadata.source_path, FromHex(fields.Text("source_hex"), "source_hex"));
  }
  RETURN_IF_ERROR(fields.status());
  ASSIGN_OR_RETURN(metadata.files, Paths(json, "files"));
  ASSIGN_OR_RETURN(const auto exact, Paths(json, "files_hex"));
  for (const auto& [field, hex] : exact) {
    ASSIGN_OR_RETURN(metadata.files[field], FromHex(hex, "files_hex"));
  }
  return metadata;
}

}  // namespace shardpack
