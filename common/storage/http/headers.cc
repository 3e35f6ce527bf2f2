#include "common/storage/http/headers.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/base/text.h"
#include "common/storage/http/url.h"

namespace shardpack {

bool IsHeaderValue(std::string_view text) {
  return std::none_of(text.begin(), text.end(), [](char c) { return absl::ascii_iscntrl(c) && c != '\t'; });
}

absl::StatusOr<std::vector<std::string>> CheckHeaders(const std::vector<std::string>& headers) {
  std::vector<std::string> checked;
  for (const std::string_view header : headers) {
    const size_t colon = header.find(':');
    const std::string name = AsciiLower(Trim(header.substr(0, colon)));
    const std::string_view value = colon == header.npos ? "" : Trim(header.substr(colon + 1));
    if (!IsMadeOf(name, "!#$%&'*+-.^_`|~") || value.empty() || !IsHeaderValue(value)) {
      return InvalidArgument(
          "extra header %d must be 'Name: value', on one line and without control characters",
          checked.size() + 1);
    }
    for (const char* own : {"range", "if-range", "accept-encoding", "content-length", "transfer-encoding"}) {
      if (name == own) return InvalidArgument("the header '%s' would change what is read; leave it out", own);
    }
    checked.push_back(absl::StrFormat("%s: %s", name, value));
  }
  return checked;
}

}  // namespace shardpack
