// The different ways in which programs write one name or number.
#pragma once

#include <string>
#include <string_view>

namespace shardpack {

// macOS stores an accent apart from its letter, and most other systems join them. The plain form also
// replaces the likes of no-break spaces and full-width digits.
enum class Spelling { kJoined, kApart, kPlain };

// Bytes that are not UTF-8 stay as they are.
std::string Respell(std::string_view text, Spelling spelling);

// A cell as UTF-8 in one spelling, with a whole number such as 3.0 or 3e+00 as its digits.
std::string AsLabel(std::string_view cell);

}  // namespace shardpack
