// The marker segments of a JPEG, read without libjpeg.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/base/status.h"

namespace shardpack {

struct JpegSegment {
  uint8_t marker = 0;
  std::string_view payload;  // After the length; cut short if the file is.

  bool starts_scan() const { return marker == 0xDA; }
};

// Steps over entropy-coded data, restart markers and stray bytes between segments.
class JpegSegments {
 public:
  explicit JpegSegments(std::string_view jpeg) : rest_(jpeg) {}

  // Nothing once the image or the bytes end.
  std::optional<JpegSegment> Next();

 private:
  std::string_view rest_;
};

// Goes through the segments before the first scan. Refuses the kinds of JPEG that we do not decode,
// whichever libjpeg is installed, and returns the EXIF orientation.
absl::StatusOr<int> InspectJpegHeader(std::string_view jpeg);

int64_t CountJpegScans(std::string_view jpeg);

}  // namespace shardpack
