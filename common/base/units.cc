#include "common/base/units.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "common/base/text.h"

namespace shardpack {

absl::StatusOr<uint64_t> ParseSize(std::string_view text) {
  const absl::Status invalid =
      InvalidArgument("'%s' is not a size; write it like 1GB, 500M or 1.5GiB", Printable(text));
  text = Trim(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  double bytes = 0;
  if (!absl::SimpleAtod(std::string(text.substr(0, digits)), &bytes)) return invalid;

  std::string unit = AsciiLower(Trim(text.substr(digits)));
  if (unit.ends_with('b')) unit.pop_back();
  if (!unit.empty()) {
    const size_t power = std::string_view("kmgtp").find(unit[0]);
    const bool binary = unit.substr(1) == "i";
    if (power == std::string_view::npos || (unit.size() > 1 && !binary)) return invalid;
    bytes *= std::pow(binary ? 1024.0 : 1000.0, power + 1);
  }
  if (bytes < 1 || bytes > 0x1p62) return invalid;
  return std::llround(bytes);
}

std::string FormatSize(double bytes) {
  if (bytes < 999.5) return absl::StrFormat("%.0f B", bytes);
  const char* unit = "kMGTPE";
  for (bytes /= 1000; bytes >= 999.5 && unit[1] != '\0'; bytes /= 1000) ++unit;
  return absl::StrFormat("%.*f %cB", bytes < 9.995 ? 2 : bytes < 99.95 ? 1 : 0, bytes, *unit);
}

std::string FormatCount(uint64_t count) {
  std::string text = std::to_string(count);
  for (int at = static_cast<int>(text.size()) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

std::string FormatDuration(double seconds) {
  if (seconds < 59.95) return absl::StrFormat("%.1f s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return absl::StrFormat("%d min %02d s", whole / 60, whole % 60);
  return absl::StrFormat("%d h %02d min", whole / 3600, whole / 60 % 60);
}

std::string Quantity(uint64_t count, std::string_view noun, std::string_view plural) {
  if (count != 1 && !plural.empty()) return absl::StrFormat("%s %s", FormatCount(count), plural);
  return absl::StrFormat("%s %s%s", FormatCount(count), noun, count == 1 ? "" : "s");
}

}  // namespace shardpack
