#pragma once

#include <string>
#include <vector>

#include "common/format/objects.h"
#include "packer/input/input.h"

namespace shardpack {

// Tells the user of the boxes that cannot be right: of the first few at once, and of their number at the end.
class BoxFaults {
 public:
  explicit BoxFaults(const InputContext& context) : context_(context) {}

  // These fail if the pack is strict. `place` names the file, and the line or annotation in it.
  absl::Status LeaveOut(const std::string& place, const std::string& cause);
  // Adds the box to the image's, unless none of it lies in the image. It may stick out by `slack` unremarked.
  absl::Status Add(const SampleObjects::Object& box, double slack, const std::function<std::string()>& place,
                   SampleObjects& image);

  // Fails if there were boxes and none was of use.
  absl::Status Finish(std::vector<std::string>& notes) const;

 private:
  absl::Status Report(const std::string& fault, const char* action);

  const InputContext& context_;
  uint64_t kept_ = 0, left_out_ = 0, cut_ = 0;
  std::string first_;
};

}  // namespace shardpack
