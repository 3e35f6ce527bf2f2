// What each fuzz target defines, and what the targets share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

// Unlike assert, it holds in every build.
#define FUZZ_REQUIRE(condition) \
  ((condition) ? void() : ::shardpack::testing::Fail(#condition, __FILE__, __LINE__))

namespace shardpack::testing {

// Inputs to start from. Fuzz accepts each of them.
std::vector<std::string> Seeds();

// Aborts if the product misbehaves. True if the input got past the parser's checks.
bool Fuzz(std::string_view input);

[[noreturn]] void Fail(const char* condition, const char* file, int line);

bool IsSafeToPrint(const std::string& message);

// Whether it is ok. Otherwise it must blame the input, in one line that is safe to print.
bool Accepted(const absl::Status& status);

template <typename T>
bool Accepted(const absl::StatusOr<T>& result) {
  return Accepted(result.status());
}

// Several inputs in one. A separator, unlike a length, survives insertions. Missing parts are empty.
std::string JoinParts(const std::vector<std::string>& parts);
std::vector<std::string> SplitParts(std::string_view input, size_t count);

// Overwrites the 16 digits that follow `key` in a JSON text with those that follow it in `from`.
void CopyHash(std::string_view key, std::string_view from, std::string& text);

// A path in a folder that lasts as long as the process.
std::string ScratchPath(std::string_view name);
// Writes a file there, and returns its path.
std::string WriteScratch(std::string_view name, std::string_view bytes);

}  // namespace shardpack::testing
