#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/format/column_type.h"

namespace shardpack {

// The strings and numbers of a JSON object, as text; other members are left out.
// A failure says nothing about the text, which may be secret.
std::optional<std::map<std::string, std::string>> ParseFlatJson(std::string_view text);

// Returns each member of a JSON object as the text of a table cell: a string as it is, null as "", a list of
// one value as that value, and anything else as JSON. Errors do not name the file; the caller adds that.
absl::StatusOr<std::map<std::string, std::string>> ParseJsonCells(std::string_view text);

// The members of a JSON object, with their types. A value that no column can hold, such as an object, is kept
// as its JSON text. NaN and Infinity are read as Python writes them.
absl::StatusOr<NamedCells> ParseJsonRow(std::string_view text);

// Adds the members with these keys to `cells`. False if the text is no JSON object.
bool PickJsonKeys(std::string_view text, const std::vector<std::string>& keys, NamedCells& cells);

// The member of a JSON object that has exactly this key, if it has one. Without a key, this only checks that
// the text is JSON of any kind, and gives null.
absl::StatusOr<std::optional<Cell>> ParseJsonMember(std::string_view text, const std::string& key);

std::optional<std::vector<std::string>> ParseJsonStrings(std::string_view array);
std::string JsonList(const std::vector<std::string>& texts);

}  // namespace shardpack
