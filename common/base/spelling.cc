#include "common/base/spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <memory>

#include "common/base/file_names.h"

namespace shardpack {

bool IsAscii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x80; });
}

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

}  // namespace shardpack
