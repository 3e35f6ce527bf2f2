#include "common/format/json_fields.h"

#include "common/base/hash.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr size_t kMaxDepth = 64;
// A value takes some ten times the memory of its text.
constexpr size_t kMaxValues = 16'000'000;

// Builds a document within limits. The library's own parser with a callback could do that too, but takes
// quadratic time over a list of objects.
class DocumentBuilder final : public nlohmann::json_sax<Json> {
 public:
  explicit DocumentBuilder(const OnElement& on_element) : on_element_(on_element) {}

  bool null() override { return Add(nullptr); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_unsigned(uint64_t value) override { return Add(value); }
  bool number_float(double value, const std::string&) override { return Add(value); }
  bool string(std::string& value) override { return Add(value); }
  bool binary(binary_t&) override { return false; }  // JSON text has no binary values.
  bool start_array(size_t) override { return Open(Json::array()); }
  bool end_array() override { return Add(Close()); }
  bool start_object(size_t) override { return Open(Json::object()); }

  bool key(std::string& name) override {
    open_.back().key = name;
    return true;
  }

  bool end_object() override {
    const size_t values_before = open_.back().values_before;
    Json object = Close();
    const bool is_element = open_.size() == 2 && open_[1].value.is_array();
    if (!is_element || !on_element_ || !on_element_(open_[0].key, object)) return Add(std::move(object));
    values_ = values_before;
    return true;
  }

  bool parse_error(size_t byte, const std::string&, const Json::exception& error) override {
    if (dynamic_cast<const Json::parse_error*>(&error) == nullptr)
      return Fail(Damaged("it holds a number that is out of range"));
    return Fail(Damaged("it is not valid JSON at byte %d", byte));
  }

  absl::StatusOr<Json> Finish() && {
    RETURN_IF_ERROR(status_);
    return std::move(document_);
  }

 private:
  struct Container {
    Json value;
    size_t values_before = 0;
    std::string key;  // Of an object's next value.
  };

  bool Fail(absl::Status status) {
    status_ = std::move(status);
    return false;
  }

  bool Open(Json empty) {
    if (open_.size() == kMaxDepth) return Fail(Damaged("its JSON is nested more than %d deep", kMaxDepth));
    open_.push_back({std::move(empty), values_});
    return true;
  }

  Json Close() {
    Json value = std::move(open_.back().value);
    open_.pop_back();
    return value;
  }

  bool Add(Json value) {
    if (++values_ > kMaxValues)
      return Fail(Damaged("its JSON is over the limit of %s values", FormatCount(kMaxValues)));
    if (open_.empty()) {
      document_ = std::move(value);
    } else if (Container& parent = open_.back(); parent.value.is_array()) {
      parent.value.push_back(std::move(value));
    } else {
      parent.value[parent.key] = std::move(value);
    }
    return true;
  }

  const OnElement& on_element_;
  std::vector<Container> open_;
  size_t values_ = 0;
  Json document_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Json> ParseJson(std::string_view text, const OnElement& on_element) {
  DocumentBuilder builder(on_element);
  Json::sax_parse(text, &builder);
  return std::move(builder).Finish();
}

absl::StatusOr<Json> OnlyObject(absl::StatusOr<Json> json) {
  if (json.ok() && !json->is_object()) return Damaged("it is not a JSON object");
  return json;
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
