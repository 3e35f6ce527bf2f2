#include "packer/input/local/labels/spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "absl/strings/numbers.h"
#include "common/base/text_file.h"
#include "packer/input/local/names.h"

namespace shardpack {
namespace {

bool IsAscii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x80; });
}

// Turns "3.0" into "3", since data frames and NumPy write labels as floats. It leaves "1e3", which may be a
// hexadecimal name, and "1,000", which may be a thousand.
std::string WithoutFraction(std::string text) {
  std::string number = text;
  if (number.ends_with(",0") || number.ends_with(",00")) number[number.rfind(',')] = '.';
  double value = 0;
  const bool is_whole = number.find_first_of(".+") != std::string::npos && absl::SimpleAtod(number, &value) &&
                        std::abs(value) < 1e9 && value == std::floor(value);
  return is_whole ? std::to_string(static_cast<int64_t>(value)) : std::move(text);
}

}  // namespace

std::string Respell(std::string_view text, Spelling spelling) {
  // Skip text that is too long for a name, because normalising a run of accents takes quadratic time.
  if (IsAscii(text) || text.size() > kLongestPath) return std::string(text);
  const int options = UTF8PROC_STABLE |
                      (spelling == Spelling::kApart ? UTF8PROC_DECOMPOSE : UTF8PROC_COMPOSE) |
                      (spelling == Spelling::kPlain ? UTF8PROC_COMPAT : 0);
  utf8proc_uint8_t* out = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                             text.size(), &out, static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, void (*)(void*)> owner(out, std::free);
  return size < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(out), size);
}

std::string AsLabel(std::string_view cell) {
  const std::string text = FromLegacyText(cell), plain = Respell(text, Spelling::kPlain);
  return IsAscii(plain) ? WithoutFraction(plain) : Respell(text, Spelling::kJoined);
}

}  // namespace shardpack
