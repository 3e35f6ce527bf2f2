#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/codec/codec.h"
#include "common/codec/seek_points/recorder.h"
#include "packer/input/input_options.h"
#include "packer/input/local/catalog.h"

namespace shardpack {

struct GivenField {
  Field field;  // One of Role::kOther whose name ends like an image's is taken for an image.
  std::string_view bytes;
  std::string full_name;  // With an image's real extension. FieldChecker sets it.
};

// Refuses now whatever packing a sample would refuse later. Use one per thread.
class FieldChecker {
 public:
  // Puts the main image first. A failure holds the cause and the remedy, but does not name the sample.
  absl::Status Run(std::vector<GivenField>& fields, Check check);

 private:
  absl::Status Examine(GivenField& given, Check check);

  ImageDecoder decoder_;
  SeekPointRecorder recorder_;
};

}  // namespace shardpack
