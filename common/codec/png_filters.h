#pragma once

#include <cstddef>
#include <cstdint>

namespace shardpack {

// Unfilter reads and writes this many bytes past the end of each row.
inline constexpr size_t kFilterSlack = 16;

// False on a processor without vectors.
bool CanUnfilter();

// `filtered` starts with the number of its filter, and the result is false if there is no such filter. A
// pixel has up to 4 `channels`.
bool Unfilter(const uint8_t* filtered, const uint8_t* above, int channels, size_t bytes, uint8_t* out);

}  // namespace shardpack
