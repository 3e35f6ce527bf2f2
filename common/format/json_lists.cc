#include "common/format/json_lists.h"

#include <istream>

#include "common/base/text.h"
#include "common/format/json_fields.h"
#include "common/format/strict_json.h"

namespace shardpack {
namespace {

class ListWalker final : public nlohmann::json_sax<Json> {
 public:
  using Visit = std::function<absl::Status(const std::string&, const NamedCells&)>;

  explicit ListWalker(const Visit& visit) : visit_(visit) {}

  bool null() override { return depth_ == kInMembers || Add(std::string("null")); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_unsigned(uint64_t value) override {
    return value <= INT64_MAX ? Add(static_cast<int64_t>(value)) : Add(std::to_string(value));
  }
  bool number_float(double value, const std::string& /*text*/) override { return Add(value); }
  bool string(std::string& value) override { return Add(value); }
  bool binary(Json::binary_t& /*value*/) override { return true; }

  bool key(std::string& name) override {
    if (depth_ == kInRoot) list_ = name;
    if (depth_ == kInMembers && is_listed_) members_.emplace_back(name, Cell());
    return true;
  }

  bool start_object(size_t /*size*/) override { return Enter(false); }
  bool start_array(size_t /*size*/) override { return Enter(true); }
  bool end_array() override { return --depth_ >= 0; }

  bool end_object() override {
    if (depth_-- != kInMembers || !is_listed_) return true;
    status = visit_(list_, members_);
    members_.clear();
    return status.ok();
  }

  bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    status = Damaged("it is cut short or no valid JSON, near byte %d", position);
    return false;
  }

  absl::Status status;

 private:
  static constexpr int kInRoot = 1, kInList = 2, kInMembers = 3, kInValues = 4, kDeepest = 1000;

  bool Enter(bool is_array) {
    if (++depth_ == kInRoot && is_array) status = Damaged("it is a JSON list, and no object");
    if (depth_ > kDeepest) status = Damaged("it is nested more than %d deep", kDeepest);
    if (depth_ == kInList) in_array_ = is_array;
    if (depth_ == kInMembers) is_listed_ = in_array_ && !is_array;
    if (depth_ >= kInValues && is_listed_) {
      is_flat_ = depth_ == kInValues && is_array;
      members_.back().second = {is_flat_ ? std::vector<Scalar>() : std::vector<Scalar>{true}, true};
    }
    return status.ok();
  }

  template <typename Value>
  bool Add(const Value& value) {
    if (is_listed_ && (depth_ == kInMembers || (depth_ == kInValues && is_flat_)))
      members_.back().second.values.emplace_back(value);
    return true;
  }

  const Visit& visit_;
  int depth_ = 0;
  bool in_array_ = false, is_listed_ = false, is_flat_ = false;
  std::string list_;
  NamedCells members_;
};

}  // namespace

absl::Status ForEachListedObject(std::streambuf& text, const ListWalker::Visit& visit) {
  StrictJson strict(text);
  std::istream stream(&strict);
  ListWalker walker(visit);
  Json::sax_parse(stream, &walker);
  return walker.status;
}

}  // namespace shardpack
