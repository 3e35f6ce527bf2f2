// What field names mean.
#pragma once

#include <optional>
#include <string_view>

namespace shardpack {

// How well a field serves as its sample's main image: lower is better, and nothing if it is no image.
// "jpg" comes before "png", and both before "mask.png".
std::optional<int> ImageFieldRank(std::string_view field);

}  // namespace shardpack
