// Sizes, counts and times as people type and read them.
#pragma once

#include <charconv>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace shardpack {

inline constexpr uint64_t kKiB = 1024, kMiB = 1024 * kKiB, kGiB = 1024 * kMiB;

// "1GB", "1g", "1.5 GiB", "500M", "4096". Units are powers of 1000 unless they hold an i.
absl::StatusOr<uint64_t> ParseSize(std::string_view text);

// A whole decimal number with nothing around it.
template <typename T>
std::optional<T> ParseInteger(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string FormatSize(double bytes);        // "1.50 GB"
std::string FormatCount(uint64_t count);     // "1,281,167"
std::string FormatDuration(double seconds);  // "4.2 s", "3 min 05 s"

// "1 shard", "2 shards". The plural adds an s unless it is given.
std::string Quantity(uint64_t count, std::string_view noun, std::string_view plural = "");

// Seconds on a clock that never jumps.
inline double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace shardpack
