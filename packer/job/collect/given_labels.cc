#include "packer/job/collect/given_labels.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/index.h"
#include "packer/input/local/labels/class_numbers.h"

namespace shardpack {
namespace {

absl::Status CheckClassName(const std::string& name) {
  if (!name.empty() && IsUtf8(name)) return absl::OkStatus();
  return InvalidArgument("the class name '%s' is empty or not UTF-8; give the class another",
                         Printable(name));
}

}  // namespace

absl::StatusOr<GivenLabels> GivenLabels::Make(std::vector<std::string> known,
                                              const std::optional<std::vector<std::string>>& listed) {
  GivenLabels labels;
  if (listed) {
    const auto [ours, theirs] = std::mismatch(known.begin(), known.end(), listed->begin(), listed->end());
    if (ours != known.end() && theirs != listed->end()) {
      return Mismatch(
          "label %d is '%s' in the dataset, but '%s' in the classes given; leave them out, or correct the "
          "list",
          ours - known.begin(), Printable(*ours), Printable(*theirs));
    }
    known.insert(known.end(), theirs, listed->end());
    labels.closed_ = true;
  }
  for (const std::string& name : known) {
    RETURN_IF_ERROR(CheckClassName(name));
    labels.named_by_position_ &= name == std::to_string(labels.numbers_.size());
    if (!labels.numbers_.try_emplace(name, labels.numbers_.size()).second)
      return InvalidArgument("the class '%s' is listed twice; give each a name of its own", Printable(name));
  }
  labels.classes_ = std::move(known);
  return labels;
}

absl::StatusOr<int32_t> GivenLabels::Take(const GivenLabel& label) {
  if (const auto* name = std::get_if<std::string>(&label)) return TakeName(*name);
  if (const auto* position = std::get_if<int64_t>(&label)) return TakePosition(*position);
  return kNoLabel;
}

absl::StatusOr<int32_t> GivenLabels::TakeName(const std::string& name) {
  if (const auto found = numbers_.find(name); found != numbers_.end()) return found->second;
  RETURN_IF_ERROR(CheckClassName(name));
  if (closed_)
    return InvalidArgument("its label '%s' is not among the classes; correct it, or list it",
                           Printable(name));
  if (new_positions_ > 0) {
    return InvalidArgument(
        "its label '%s' is a name, but earlier ones were numbers; list the classes, or keep to numbers",
        Printable(name));
  }
  named_by_position_ = false;
  return numbers_.try_emplace(name, numbers_.size()).first->second;
}

absl::StatusOr<int32_t> GivenLabels::TakePosition(int64_t position) {
  if (position == kNoLabel) return kNoLabel;
  if (position < 0) return InvalidArgument("its label %d is negative; give -1 if it has none", position);
  if (position < std::ssize(classes_)) return position;
  if (closed_) {
    return InvalidArgument("its label %d is beyond the %s; labels count from 0", position,
                           Quantity(classes_.size(), "class", "classes"));
  }
  if (!named_by_position_) {
    return InvalidArgument(
        "its label %d is the number of no class so far, and the others have names; give its name, or list "
        "the classes",
        position);
  }
  if (position > kLargestLabel) {
    return InvalidArgument("its label %d is above %d; number the classes from 0, or give it as a name",
                           position, kLargestLabel);
  }
  new_positions_ = std::max(new_positions_, position + 1 - std::ssize(classes_));
  return position;
}

std::vector<std::string> GivenLabels::Finish() {
  const int32_t known = classes_.size();
  for (int64_t i = 0; i < new_positions_; ++i) classes_.push_back(std::to_string(known + i));
  if (new_positions_ > 0) return std::move(classes_);
  // The order of UTF-8 bytes is that of code points.
  final_.resize(numbers_.size());
  for (const auto& [name, number] : numbers_) {
    final_[number] = number < known ? number : std::ssize(classes_);
    if (number >= known) classes_.push_back(name);
  }
  return std::move(classes_);
}

}  // namespace shardpack
