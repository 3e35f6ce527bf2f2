#pragma once

#include <string>
#include <string_view>

#include "common/base/status.h"

namespace shardpack {

// "http" for "HTTP://host/"; empty for a path.
std::string SchemeOf(std::string_view location);

// An http:// or https:// URL.
struct Url {
  std::string scheme, host;    // In lower case. An IPv6 address keeps its brackets.
  int port = 0;                // 0 for the scheme's own.
  std::string path;            // Encoded; empty, or starting with a slash.
  std::string query;           // Secret. Empty, or starting with a question mark.
  std::string user, password;  // Secret. Decoded.

  // An error never quotes the text. Bytes that no URL may hold, such as spaces, are encoded.
  static absl::StatusOr<Url> Parse(std::string_view text);

  std::string Origin() const;
  std::string WithoutSecrets() const { return Origin() + path; }

  // The file `name`, not yet encoded, in this folder.
  Url Child(std::string_view name) const;
};

// Encodes all but letters, digits and -._~/ in upper-case hexadecimal, as S3's signatures require.
std::string PercentEncode(std::string_view path);
// Encodes slashes too, for one part of a path or a value in a form.
std::string PercentEncodePart(std::string_view text);
std::string PercentDecode(std::string_view text);

// Whether the text is not empty and holds only ASCII letters, digits and bytes of `others`.
bool IsMadeOf(std::string_view text, std::string_view others);

}  // namespace shardpack
