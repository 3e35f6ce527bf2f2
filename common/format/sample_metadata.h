// What the packer stores in each sample about its origin.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace shardpack {

// The metadata is in the first of these fields that a sample has.
inline constexpr std::string_view kMetadataField = "shardpack.json";
inline constexpr std::string_view kShortMetadataField = "json";

// How it starts, which tells it from other people's JSON.
inline constexpr std::string_view kMetadataStart = R"({"shardpack": 1, )";

// Paths are exact, so not always UTF-8, and as untrusted as the shard.
struct SampleMetadata {
  std::string source_path;
  std::optional<std::string> class_name;
  std::map<std::string, std::string> files;  // Each field's path. Empty if the sample is one image.
};

// Damaged, with the cause alone, if the text is not our metadata.
absl::StatusOr<SampleMetadata> ParseSampleMetadata(std::string_view text);

}  // namespace shardpack
