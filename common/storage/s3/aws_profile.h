// The files in ~/.aws.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace shardpack {

struct AwsProfile {
  std::string name;
  // A nested setting is named as in "s3.addressing_style".
  std::map<std::string, std::string> settings;

  // With no `name`, AWS_PROFILE or "default". Only the default profile may be missing.
  static absl::StatusOr<AwsProfile> Load(const std::string& name);

  // Takes the settings under the heading `section`, and says whether the text has it.
  bool Merge(std::string_view text, std::string_view section);

  std::string Get(const std::string& key) const;
};

}  // namespace shardpack
