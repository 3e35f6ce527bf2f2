// Typed access to untrusted JSON, for this folder alone.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

using Json = nlohmann::json;

// Sees each object in a top-level key's array as soon as it is parsed. If it returns true the object is
// dropped from the result, which keeps a long list out of memory.
using OnElement = std::function<bool(const std::string& key, const Json&)>;

absl::StatusOr<Json> ParseJson(std::string_view text, const OnElement& on_element = nullptr);
absl::StatusOr<Json> OnlyObject(absl::StatusOr<Json> json);

inline absl::StatusOr<Json> ParseJsonObject(std::string_view text, const OnElement& on_element = nullptr) {
  return OnlyObject(ParseJson(text, on_element));
}

// A key that is missing or of the wrong type gives an empty value, and `status()` names the first such key.
class JsonFields {
 public:
  explicit JsonFields(const Json& object) : object_(object) {}

  bool Has(const char* key) const { return object_.contains(key); }
  uint64_t Count(const char* key, uint64_t most = UINT64_MAX);
  uint64_t Hex(const char* key);
  bool Flag(const char* key);
  std::string Text(const char* key);
  std::vector<std::string> Texts(const char* key);
  const Json& List(const char* key);

  const absl::Status& status() const { return status_; }

 private:
  const Json* Find(const char* key, Json::value_t type);
  void Reject(const char* key);

  const Json& object_;
  absl::Status status_;
};

}  // namespace shardpack
