#include "common/storage/http/url.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool IsEscape(std::string_view text) {
  return text.size() >= 3 && text[0] == '%' && absl::ascii_isxdigit(text[1]) && absl::ascii_isxdigit(text[2]);
}

std::string Encode(std::string_view text, std::string_view kept, bool keep_escapes) {
  std::string encoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (IsMadeOf(text.substr(i, 1), kept) || (keep_escapes && IsEscape(text.substr(i)))) {
      encoded += text[i];
    } else {
      absl::StrAppendFormat(&encoded, "%%%02X", static_cast<unsigned char>(text[i]));
    }
  }
  return encoded;
}

// Removes and returns the end of `text`, from `position` on.
std::string_view CutFrom(std::string_view& text, size_t position) {
  const std::string_view tail = text.substr(std::min(position, text.size()));
  text.remove_suffix(tail.size());
  return tail;
}

}  // namespace

bool IsMadeOf(std::string_view text, std::string_view others) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [&](char c) {
    return absl::ascii_isalnum(c) || others.find(c) != kNowhere;
  });
}

std::string SchemeOf(std::string_view location) {
  const size_t end = location.find("://");
  if (end == kNowhere || !IsMadeOf(location.substr(0, end), "+-")) return "";
  return AsciiLower(location.substr(0, end));
}

absl::StatusOr<Url> Url::Parse(std::string_view text) {
  Url url{.scheme = SchemeOf(text)};
  if (url.scheme != "http" && url.scheme != "https") {
    return InvalidArgument("the URL does not start with http:// or https://");
  }
  text.remove_prefix(url.scheme.size() + 3);
  CutFrom(text, text.find('#'));
  constexpr std::string_view kLegal = "-._~/?:@!$&'()*+,;=[]";
  url.query = Encode(CutFrom(text, text.find('?')), kLegal, true);
  url.path = Encode(CutFrom(text, text.find('/')), kLegal, true);

  if (const size_t at = text.rfind('@'); at != kNowhere) {
    std::string_view user = text.substr(0, at);
    const std::string_view password = CutFrom(user, user.find(':'));
    url.user = PercentDecode(user);
    url.password = PercentDecode(password.substr(password.empty() ? 0 : 1));
    text.remove_prefix(at + 1);
  }
  const bool bracketed = text.starts_with('[');
  const std::string_view port = CutFrom(text, text.find(':', bracketed ? text.find(']') : 0));
  const int number = port.empty() ? 0 : ParseInteger<uint16_t>(port.substr(1)).value_or(0);
  // Strict, so that libcurl cannot see another host in the text than we do.
  const bool valid_host = bracketed ? text.ends_with(']') && IsMadeOf(text.substr(1, text.size() - 2), ":.")
                                    : IsMadeOf(text, "-._");
  if (!valid_host || (!port.empty() && number == 0)) {
    return InvalidArgument(
        "the URL has no valid host and port; write it as http://HOST[:PORT]/PATH, with the host in ASCII "
        "and any password percent-encoded");
  }
  url.host = AsciiLower(text);
  url.port = number == (url.scheme == "http" ? 80 : 443) ? 0 : number;
  return url;
}

std::string Url::Origin() const {
  return scheme + "://" + host + (port == 0 ? "" : ":" + std::to_string(port));
}

Url Url::Child(std::string_view name) const {
  Url child = *this;
  if (!name.empty()) child.path += (path.ends_with('/') ? "" : "/") + PercentEncode(name);
  return child;
}

std::string PercentEncode(std::string_view path) { return Encode(path, "-._~/", false); }

std::string PercentEncodePart(std::string_view text) { return Encode(text, "-._~", false); }

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = text[i];
    if (IsEscape(text.substr(i))) {
      std::from_chars(text.data() + i + 1, text.data() + i + 3, byte, 16);
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

}  // namespace shardpack
