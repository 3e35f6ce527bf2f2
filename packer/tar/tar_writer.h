#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/format/index_builder.h"

namespace shardpack {

// Two empty blocks end a tar.
inline constexpr size_t kTarEndBytes = 1024;

// A sample's members as they lie in a tar, and what the index says of them.
struct TarSample {
  SampleRecord record;  // Its members' offsets count from the start of `tar`.
  std::string tar;
};

struct FieldData {
  std::string name;  // ASCII.
  std::string_view bytes;
};

// Writes the members KEY.NAME with no time, owner or anything else that could differ between runs.
absl::StatusOr<TarSample> WriteTarSample(std::string_view key, std::span<const FieldData> fields,
                                         SampleRecord record);

}  // namespace shardpack
