// Catch2 2 or 3, and assertions on statuses.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <cstdio>
#include <string>
#include <utility>

#include "common/base/status.h"

// Ends the test; CTest reports it as skipped.
#define SKIP_BECAUSE(reason)                                   \
  do {                                                         \
    std::printf("SKIPPED: %s\n", std::string(reason).c_str()); \
    return;                                                    \
  } while (false)

#define REQUIRE_OK(expression) REQUIRE(::shardpack::testing::StatusOf(expression).ToString() == "OK")

#define CHECK_CONTAINS(text, part)                                    \
  do {                                                                \
    const std::string checked_text(text);                             \
    INFO("in: " << checked_text);                                     \
    CHECK(checked_text.find(std::string(part)) != std::string::npos); \
  } while (false)

// Checks that a Status or StatusOr is an error whose message holds `part`.
#define CHECK_FAILS(expression, part) CHECK_CONTAINS(::shardpack::testing::ErrorOf(expression), part)

namespace shardpack::testing {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

template <typename Result>
std::string ErrorOf(const Result& result) {
  return result.ok() ? "(no error)" : Message(StatusOf(result));
}

// The value, or a failed test. Call it on the test's own thread.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) FAIL(result.status().ToString());
  return *std::move(result);
}

}  // namespace shardpack::testing
