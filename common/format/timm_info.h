// The list of shards that timm's WebDataset reader needs.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/format/manifest.h"

namespace shardpack {

inline constexpr std::string_view kTimmInfoName = "_info.json";

struct TimmSplit {
  std::string name;    // Empty for a dataset without splits, which is offered as "train".
  std::string folder;  // The dataset's folder, relative to the one that holds _info.json.
  const Manifest* manifest = nullptr;
};

std::string SerializeTimmInfo(std::span<const TimmSplit> splits);

// Whether a file that starts like this came from SerializeTimmInfo.
bool IsOurTimmInfo(std::string_view start);

}  // namespace shardpack
