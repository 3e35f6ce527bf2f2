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

// The metadata always starts with this, which tells it apart from a user's own JSON field.
inline constexpr std::string_view kMetadataStart = R"({"shardpack": 1, )";

// Paths keep their exact bytes, so they may not be UTF-8. They come from the shard, so do not trust them.
struct SampleMetadata {
  std::string source_path;
  std::optional<std::string> class_name;
  std::map<std::string, std::string> files;  // Each field's path. Empty if the sample is one image.
};

// Returns Damaged if the text is not shardpack's metadata. The error does not name the sample.
absl::StatusOr<SampleMetadata> ParseSampleMetadata(std::string_view text);

}  // namespace shardpack
