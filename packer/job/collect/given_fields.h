#pragma once

#include <string>
#include <vector>

#include "packer/sample/sample_builder.h"

namespace shardpack {

// A field that a program hands over. One of Role::kOther counts as an image if its name ends like an image's.
struct GivenField : FieldInput {
  std::string full_name;  // With the image's real extension. CheckGivenFields sets it.
};

// Refuses whatever could not be packed later, and puts the main image first. An error gives the cause and
// the remedy, but does not name the sample.
absl::Status CheckGivenFields(std::vector<GivenField>& fields, Check check, SampleBuilder& builder);

}  // namespace shardpack
