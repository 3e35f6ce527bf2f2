#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/status.h"
#include "packer/input/local/catalog.h"

namespace shardpack {

// None, a position in the list of classes, or a class's name.
using GivenLabel = std::variant<std::monostate, int64_t, std::string>;

// Judges labels one at a time, and numbers the classes as a pack of folders would.
class GivenLabels {
 public:
  // `known` are the classes of a dataset that is appended to. With `listed`, there can be no others.
  static absl::StatusOr<GivenLabels> Make(std::vector<std::string> known,
                                          const std::optional<std::vector<std::string>>& listed);

  // A number that stands for the label until Finish. A label that is refused changes nothing.
  absl::StatusOr<int32_t> Take(const GivenLabel& label);
  // Gives the classes, and the samples their final labels.
  std::vector<std::string> Finish(Catalog& catalog) &&;

 private:
  absl::StatusOr<int32_t> TakeName(const std::string& name);
  absl::StatusOr<int32_t> TakePosition(int64_t position);

  std::vector<std::string> classes_;
  std::map<std::string, int32_t> numbers_;  // Those beyond `classes_` are of new names, as they came.
  bool closed_ = false;
  bool named_by_position_ = true;  // No class has another name than its number.
  int64_t new_positions_ = 0;      // Beyond `classes_`.
};

}  // namespace shardpack
