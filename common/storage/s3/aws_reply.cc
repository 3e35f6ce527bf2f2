#include "common/storage/s3/aws_reply.h"

#include "absl/strings/str_replace.h"
#include "common/base/text.h"

namespace shardpack {

std::string XmlText(std::string_view xml, std::string_view element) {
  const std::string tag = "<" + std::string(element) + ">";
  const size_t start = xml.find(tag);
  if (start == xml.npos) return "";
  xml.remove_prefix(start + tag.size());
  const size_t end = xml.find('<');
  if (end == xml.npos) return "";
  return absl::StrReplaceAll(
      std::string(xml.substr(0, end)),
      {{"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&apos;", "'"}});
}

std::string ErrorWord(const HttpReply& reply, std::string_view element) {
  const std::string word = XmlText(reply.error_body, element);
  return word.size() <= 64 && IsMadeOf(word, "-_") ? word : "";
}

bool IsPassingCode(std::string_view code) {
  // Those that botocore retries, without the ones of other services.
  return IsOneOf(code, {"RequestTimeout", "RequestTimeoutException", "PriorRequestNotComplete", "Throttling",
                        "ThrottlingException", "ThrottledException", "RequestThrottled",
                        "RequestThrottledException", "TooManyRequestsException", "RequestLimitExceeded",
                        "BandwidthLimitExceeded", "SlowDown", "IDPCommunicationError"});
}

}  // namespace shardpack
