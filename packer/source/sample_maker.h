#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/image/codec.h"
#include "packer/source/source_options.h"
#include "packer/tar/tar_writer.h"

namespace shardpack {

// Checks a source file and makes its sample. Use one per thread.
class SampleMaker {
 public:
  // `classes` must outlive this.
  SampleMaker(Check check, const std::vector<std::string>& classes) : check_(check), classes_(classes) {}

  // Damaged or Unsupported, with the cause alone, if the image is at fault.
  absl::StatusOr<TarSample> Make(std::string_view key, std::string_view source, int32_t label,
                                 std::string_view bytes);

 private:
  const Check check_;
  const std::vector<std::string>& classes_;
  ImageDecoder decoder_;
};

// The members of a JSON object that name a source path exactly, even if it is not UTF-8.
std::string SourceAsJson(std::string_view source);

}  // namespace shardpack
