// The different ways in which programs write one name.
#pragma once

#include <string>
#include <string_view>

namespace shardpack {

// macOS stores an accent apart from its letter, and most other systems join them. The plain form is joined,
// and also replaces the likes of no-break spaces and full-width digits.
enum class Spelling { kJoined, kPlain, kApart };

// Bytes that are not UTF-8 stay as they are.
std::string Respell(std::string_view text, Spelling spelling);

bool IsAscii(std::string_view text);

}  // namespace shardpack
