#include "common/storage/http/metadata_guard.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <string>

#include "common/base/text.h"

namespace shardpack {
namespace {

using namespace std::string_view_literals;

constexpr std::array kNames = {"metadata"sv,      "metadata.google.internal"sv,
                               "metadata.goog"sv, "metadata.tencentyun.com"sv,
                               "instance-data"sv, "instance-data.ec2.internal"sv};

bool IsMetadataV4(std::string_view bytes) {
  return bytes.starts_with("\xA9\xFE") ||  // 169.254.0.0/16: most clouds
         bytes == "\x64\x64\x64\xC8" ||    // 100.100.100.200: Alibaba
         bytes == "\xA8\x3F\x81\x10" ||    // 168.63.129.16: Azure
         bytes == "\xC0\0\0\xC0"sv;        // 192.0.0.192: Oracle
}

bool IsMetadataV6(const in6_addr& address) {
  const std::string_view bytes(reinterpret_cast<const char*>(&address), sizeof(address));
  const bool carries_v4 = IN6_IS_ADDR_V4MAPPED(&address) || IN6_IS_ADDR_V4COMPAT(&address) ||
                          bytes.starts_with("\0\x64\xFF\x9B"sv);  // 64:ff9b::/32: NAT64
  return IN6_IS_ADDR_LINKLOCAL(&address) || (carries_v4 && IsMetadataV4(bytes.substr(12))) ||
         bytes.starts_with("\xFD\0\x0E\xC2"sv) ||      // fd00:ec2::/32: AWS
         bytes.starts_with("\xFD\x20\0\xCE\0\0"sv) ||  // fd20:ce::/48: Google
         bytes.ends_with("\xA9\xFE\xA9\xFE");          // Others repeat 169.254.169.254.
}

}  // namespace

bool IsInstanceMetadata(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  while (host.ends_with('.')) host.remove_suffix(1);
  const std::string name = AsciiLower(host.substr(0, host.find('%')));
  // Unlike inet_pton, inet_aton also reads the octal, hexadecimal and dotless spellings.
  if (in_addr v4{}; inet_aton(name.c_str(), &v4) != 0) {
    return IsMetadataV4({reinterpret_cast<const char*>(&v4), sizeof(v4)});
  }
  if (in6_addr v6{}; inet_pton(AF_INET6, name.c_str(), &v6) == 1) return IsMetadataV6(v6);
  return std::find(kNames.begin(), kNames.end(), name) != kNames.end();
}

}  // namespace shardpack
