#include "packer/job/adopt/class_names.h"

#include <algorithm>
#include <set>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/limits.h"

namespace shardpack {
namespace {

// Every reader loads the class list, and a larger label is more likely an id.
constexpr int32_t kMaxNumberedClasses = 1'000'000;

}  // namespace

bool FoundLabels::AgreeWith(const std::vector<std::string>& classes) const {
  return highest < std::ssize(classes) && std::all_of(names.begin(), names.end(), [&](const auto& entry) {
           return classes[entry.first] == entry.second;
         });
}

absl::Status CheckClassNames(const std::vector<std::string>& given, const std::string& path,
                             const FoundLabels& found) {
  if (found.highest >= std::ssize(given)) {
    return Mismatch("%s has the label %d, but %s names only %s; it needs a line for each label from 0",
                    Printable(found.highest_in), found.highest, Printable(path),
                    Quantity(given.size(), "class", "classes"));
  }
  const std::set<std::string_view> all(given.begin(), given.end());
  for (const auto& [label, name] : found.names) {
    if (given[label] == name || !all.contains(name)) continue;
    return Mismatch("the shards give '%s' the label %d, and %s gives it another; put the list in their order",
                    Printable(name), label, Printable(path));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> DeriveClassNames(const FoundLabels& found, OptionSpelling spell) {
  if (found.highest >= kMaxNumberedClasses && !found.names.contains(found.highest)) {
    return Unsupported("%s has the label %d; labels count classes from 0, and over %s need %s",
                       Printable(found.highest_in), found.highest, FormatCount(kMaxNumberedClasses),
                       spell("classes", "FILE"));
  }
  if (found.highest >= static_cast<int64_t>(kMaxClassNames)) {
    return Unsupported("%s has the label %d, over the limit of %s classes; number the classes from 0",
                       Printable(found.highest_in), found.highest, FormatCount(kMaxClassNames));
  }
  std::vector<std::string> classes;
  for (int64_t label = 0; label <= found.highest; ++label) {
    const auto named = found.names.find(label);
    classes.push_back(named != found.names.end() ? named->second : std::to_string(label));
  }
  return classes;
}

}  // namespace shardpack
