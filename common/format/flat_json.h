#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace shardpack {

// The strings and numbers of a JSON object, as text; other members are left out.
// A failure says nothing about the text, which may be secret.
std::optional<std::map<std::string, std::string>> ParseFlatJson(std::string_view text);

}  // namespace shardpack
