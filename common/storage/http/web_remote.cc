#include <algorithm>

#include "common/base/text.h"
#include "common/storage/http/headers.h"
#include "common/storage/http/remote.h"

namespace shardpack {
namespace {

class WebRemote final : public Remote {
 public:
  WebRemote(Url folder, std::vector<std::string> headers, std::string ca_file)
      : folder_(std::move(folder)), headers_(std::move(headers)), ca_file_(std::move(ca_file)) {}

  std::string Describe(const std::string& name) const override {
    return folder_.Child(name).WithoutSecrets();
  }

  absl::StatusOr<HttpRequest> Request(const std::string& name, double /*deadline*/,
                                      const std::stop_token& /*stop*/) override {
    HttpRequest request{folder_.Child(name), headers_};
    request.headers.emplace_back("accept-encoding: identity");
    return request;
  }

  std::string Explain(const HttpRequest& /*request*/, const HttpReply& reply) const override {
    if (reply.status != 401 && reply.status != 403) return "";
    if (AsciiLower(folder_.query).find("x-amz-signature=") != std::string::npos) {
      return "a presigned URL opens one object, never a dataset; use s3:// with credentials";
    }
    if (headers_.empty() && folder_.query.empty() && folder_.user.empty()) {
      return "access is denied, and no credentials were given; set SHARDPACK_BEARER_TOKEN or "
             "SHARDPACK_HEADERS";
    }
    return "access is denied; check that the token, password or query is right and has not expired";
  }

  std::string ca_file() const override { return ca_file_; }

 private:
  const Url folder_;
  const std::vector<std::string> headers_;
  const std::string ca_file_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Remote>> NewWebRemote(const std::string& location,
                                                     const StorageOptions& options) {
  ASSIGN_OR_RETURN(Url folder, Url::Parse(location));
  ASSIGN_OR_RETURN(std::vector<std::string> headers, CheckHeaders(options.headers));
  const std::string_view token = Trim(options.bearer_token);
  if (!IsHeaderValue(token)) {
    return InvalidArgument("the bearer token must be on one line and without control characters");
  }
  const bool has_login =
      !folder.user.empty() || std::any_of(headers.begin(), headers.end(),
                                          [](const auto& own) { return own.starts_with("authorization:"); });
  if (!token.empty() && !has_login) headers.push_back(absl::StrFormat("authorization: Bearer %s", token));
  return std::make_unique<WebRemote>(std::move(folder), std::move(headers), options.ca_file);
}

}  // namespace shardpack
