// A sample's boxes, as the field that docs/reference/format.md specifies.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

inline constexpr const char* kObjectsField = "objects.json";
inline constexpr const char* kObjectCountColumn = "object_count";

struct SampleObjects {
  struct Object {
    double x = 0, y = 0, width = 0, height = 0;
    int32_t label = 0;
    bool is_crowd = false;
  };

  std::string Serialize() const;
  // The error says what is wrong, but not in which sample.
  static absl::StatusOr<SampleObjects> Parse(std::string_view text);

  std::optional<int64_t> image_id;
  double width = 0, height = 0;  // Of the image that the boxes were drawn on. They scale with it.
  bool upright = false;          // Whether that was turned as its EXIF data says.
  std::vector<Object> objects;
};

}  // namespace shardpack
