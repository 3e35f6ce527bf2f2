// Helpers for names and paths from users, which may hold any bytes and need not be UTF-8.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace shardpack {

bool IsUtf8(std::string_view text);

// The text with each byte that is not UTF-8 written as \xNN.
std::string ToUtf8(std::string_view text);

// Like ToUtf8, and also escapes control characters, so that the text cannot steer a terminal or break a line.
std::string Printable(std::string_view text);

// A JSON string, quotes included.
std::string JsonString(std::string_view text);

// The text as one word of a shell command, in quotes if it needs them.
std::string ShellWord(std::string_view text);

// Python's order of file names: by code point, with a stray byte b counting as U+DC00 + b.
bool CodePointLess(std::string_view a, std::string_view b);

inline bool IsOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::string AsciiLower(std::string_view text);
std::string_view Trim(std::string_view text);
std::string JoinPath(std::string_view folder, std::string_view name);

// An environment variable; empty counts as unset.
std::optional<std::string> GetEnv(const char* name);
// The value of the first of these environment variables that is set, or "".
std::string FirstVariable(std::initializer_list<const char*> names);

}  // namespace shardpack
