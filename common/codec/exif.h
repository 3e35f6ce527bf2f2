#pragma once

#include <string_view>

namespace shardpack {

// What precedes the EXIF block in a JPEG, and in some other files.
inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

// The orientation in an EXIF block, with or without its prefix; 1 if there is none or it is broken.
int ExifOrientation(std::string_view exif);

}  // namespace shardpack
