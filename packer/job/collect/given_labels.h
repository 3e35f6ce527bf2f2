#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

// None, a position in the list of classes, or a class's name.
using GivenLabel = std::variant<std::monostate, int64_t, std::string>;

// Checks labels one at a time, and in the end numbers the classes as a pack of class folders would.
class GivenLabels {
 public:
  // `known` are the classes of the dataset that is appended to. If `listed` is set, no other class is
  // accepted.
  static absl::StatusOr<GivenLabels> Make(std::vector<std::string> known,
                                          const std::optional<std::vector<std::string>>& listed);

  // Returns a provisional label, since new names are sorted only at the end. A refusal changes nothing.
  absl::StatusOr<int32_t> Take(const GivenLabel& label);
  // Returns the classes. After that, Final turns a provisional label into a position among them.
  std::vector<std::string> Finish();
  int32_t Final(int32_t label) const {
    return label >= 0 && label < std::ssize(final_) ? final_[label] : label;
  }

 private:
  absl::StatusOr<int32_t> TakeName(const std::string& name);
  absl::StatusOr<int32_t> TakePosition(int64_t position);

  std::vector<std::string> classes_;
  std::map<std::string, int32_t> numbers_;  // New names are numbered after `classes_`, as they arrive.
  std::vector<int32_t> final_;
  bool closed_ = false;
  bool named_by_position_ = true;  // Every class is named by its own number.
  int64_t new_positions_ = 0;      // How many classes numeric labels have added.
};

}  // namespace shardpack
