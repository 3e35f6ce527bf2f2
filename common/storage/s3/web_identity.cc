#include "common/storage/s3/web_identity.h"

#include <algorithm>

#include "common/base/awake_clock.h"
#include "common/base/text.h"
#include "common/base/text_file.h"
#include "common/base/units.h"
#include "common/storage/http/http_client.h"
#include "common/storage/s3/aws_profile.h"
#include "common/storage/s3/aws_reply.h"

namespace shardpack {
namespace {

constexpr size_t kMaxStsReplyBytes = 256 * kKiB;
constexpr double kStsSilenceSeconds = 10;

class StsReplySink final : public BodySink {
 public:
  bool Begin(const HttpReply& /*reply*/) override { return true; }
  bool Take(std::string_view bytes) override { return xml_.append(bytes).size() < kMaxStsReplyBytes; }
  std::string Text(std::string_view element) const { return XmlText(xml_, element); }

 private:
  std::string xml_;
};

absl::Status StsRefusal(const WebIdentity& identity, const std::string& sts, const HttpReply& reply) {
  const std::string code = ErrorWord(reply, "Code"), file = Printable(identity.token_file);
  const std::string words =
      absl::StrFormat("%s answered HTTP %d%s", sts, reply.status, code.empty() ? "" : ": " + code);
  if (reply.is_transient_status() || IsPassingCode(code)) return IoError("%s; it is busy or failing", words);
  if (code.starts_with("ExpiredToken")) return IoError("%s; renew the token in %s", words, file);
  // STS also says this when it could not fetch the identity provider's public key in time.
  if (code == "InvalidIdentityToken" &&
      XmlText(reply.error_body, "Message").find("retrieve verification key") != std::string::npos) {
    return IoError("%s; it cannot reach the identity provider", words);
  }
  return Mismatch("%s; check the token in %s, and that the role %s trusts it", words, file,
                  Printable(identity.role_arn));
}

}  // namespace

absl::StatusOr<AwsKeys> AssumeRoleWithWebIdentity(const WebIdentity& identity, double seconds,
                                                  const std::stop_token& stop) {
  const std::string file = Printable(identity.token_file);
  if (identity.role_arn.empty()) {
    return Mismatch("the web identity token %s has no role; set AWS_ROLE_ARN, or role_arn in the profile",
                    file);
  }
  const absl::StatusOr<std::string> token = ReadTextFile(identity.token_file);
  if (!token.ok()) return Mismatch("there is no web identity token: %s", token.status().message());
  if (Trim(*token).empty()) return Mismatch("the web identity token %s is empty; write a token to it", file);

  HttpRequest request;
  ASSIGN_OR_RETURN(request.url, ParseEndpoint("STS", identity.endpoint));
  const std::string sts = "STS at " + request.url.Origin();
  if (request.url.path.empty()) request.url.path = "/";
  request.form = absl::StrFormat(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15"
      "&RoleArn=%s&RoleSessionName=%s&WebIdentityToken=%s",
      PercentEncodePart(identity.role_arn), PercentEncodePart(identity.session_name),
      PercentEncodePart(Trim(*token)));
  const Transfer transfer{.last = kMaxStsReplyBytes - 1,
                          .silence_seconds = kStsSilenceSeconds,
                          .deadline = AwakeNow() + std::min(seconds, 2 * kStsSilenceSeconds),
                          .new_connection = true};
  StsReplySink sink;
  const HttpReply reply = HttpClient(identity.ca_file).Get(request, transfer, sink, stop);

  if (reply.end == HttpReply::End::kCancelled) return absl::CancelledError();
  if (reply.end == HttpReply::End::kRefused) return Mismatch("cannot ask %s: %s", sts, reply.problem);
  if (reply.end != HttpReply::End::kComplete) {
    return IoError("cannot ask %s: %s; AWS_ENDPOINT_URL_STS names another endpoint", sts, reply.problem);
  }
  if (!reply.has_content()) return StsRefusal(identity, sts, reply);
  if (sink.Text("Expiration").empty()) return Mismatch("%s sent no keys; check that endpoint", sts);
  return AwsKeys::From(sts, sink.Text("AccessKeyId"), sink.Text("SecretAccessKey"), sink.Text("SessionToken"),
                       sink.Text("Expiration"));
}

}  // namespace shardpack
