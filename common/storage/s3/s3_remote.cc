#include <algorithm>
#include <atomic>
#include <mutex>

#include "common/base/text.h"
#include "common/storage/http/headers.h"
#include "common/storage/http/remote.h"
#include "common/storage/s3/aws_credentials.h"
#include "common/storage/s3/aws_profile.h"
#include "common/storage/s3/aws_reply.h"

namespace shardpack {
namespace {

// The SHA-256 of an empty body. S3 requires the header, and libcurl before 8.0 does not add it.
constexpr const char* kPayloadHeader =
    "x-amz-content-sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

struct S3Place {
  std::string bucket, prefix;
  std::optional<Url> endpoint;  // AWS itself if there is none.
  bool bucket_in_host = false;
};

bool IsExpiry(const std::string& code) { return code == "ExpiredToken" || code == "TokenRefreshRequired"; }

// Services other than AWS forget expired keys, and a credentials file may be read when it is half written.
bool IsUnknownKey(const std::string& code) {
  return IsOneOf(code, {"InvalidAccessKeyId", "InvalidToken", "InvalidTokenId", "SignatureDoesNotMatch"});
}

class S3Remote final : public Remote {
 public:
  // Without `credentials`, requests are anonymous.
  S3Remote(S3Place place, std::string region, std::vector<std::string> headers,
           std::unique_ptr<AwsCredentials> credentials, std::string ca_file)
      : place_(std::move(place)),
        headers_(std::move(headers)),
        ca_file_(std::move(ca_file)),
        credentials_(std::move(credentials)),
        region_(std::move(region)) {}

  std::string Describe(const std::string& name) const override {
    const std::string folder = "s3://" + place_.bucket + (place_.prefix.empty() ? "" : "/" + place_.prefix);
    return Printable(name.empty() ? folder : JoinPath(folder, name));
  }

  absl::StatusOr<HttpRequest> Request(const std::string& name, double deadline,
                                      const std::stop_token& stop) override {
    ASSIGN_OR_RETURN(const AwsKeys keys, credentials_ ? credentials_->Get(deadline, stop) : AwsKeys{});
    std::unique_lock lock(mutex_);
    if (first_name_.empty()) first_name_ = name;
    if (name != first_name_) was_admitted_ = true;
    const std::string region = region_;
    lock.unlock();
    if (credentials_ && was_admitted_) credentials_->LogChangeOfSource();
    HttpRequest request{BucketUrl(region).Child(place_.prefix).Child(name), headers_};
    if (keys.id.empty()) return request;
    request.url.user = keys.id;
    request.url.password = keys.secret;
    request.sign_as = SignAs(region);
    request.headers.emplace_back(kPayloadHeader);
    if (!keys.token.empty()) request.headers.push_back("x-amz-security-token: " + keys.token);
    return request;
  }

  bool Recover(const HttpRequest& request, const HttpReply& reply) override {
    const std::string code = ErrorWord(reply, "Code");
    if (!IsExpiry(code) && FollowRegion(request, reply)) return true;
    if (!credentials_ || IsPassingCode(code)) return false;
    const std::string& id = request.url.user;
    const bool denied =
        !IsExpiry(code) && (reply.status == 400 || reply.status == 401 || reply.status == 403);
    const bool has_others = denied && credentials_->TryAnotherSource(id);
    if (id.empty() || !(IsExpiry(code) || IsUnknownKey(code))) return has_others;
    credentials_->Reject(id);
    return true;
  }

  bool IsTransient(const HttpReply& reply) const override {
    const std::string code = ErrorWord(reply, "Code");
    if (IsPassingCode(code)) return true;
    // Keys that are unknown from the start are a mistake, which waiting will not mend.
    return (IsExpiry(code) || (IsUnknownKey(code) && was_admitted_)) && credentials_ &&
           credentials_->renewable();
  }

  std::string Explain(const HttpRequest& request, const HttpReply& reply) const override {
    const std::string code = ErrorWord(reply, "Code");
    std::string cause = Cause(request, reply.status, code);
    if (!request.sign_as.empty() && (reply.status == 403 || IsExpiry(code) || IsUnknownKey(code))) {
      if (!was_admitted_) cause += std::string("; ") + kAnonymousAdvice;
      cause += " (" + credentials_->DescribeSource() + ")";
    }
    return code.empty() || cause.empty() ? code + cause : code + "; " + cause;
  }

  std::string ca_file() const override { return ca_file_; }

 private:
  static std::string SignAs(const std::string& region) { return "aws:amz:" + region + ":s3"; }

  Url BucketUrl(const std::string& region) const {
    Url url = place_.endpoint.value_or(Url{"https", AwsHost("s3", region)});
    if (!place_.bucket_in_host) return url.Child(place_.bucket);
    url.host = AsciiLower(place_.bucket) + "." + url.host;
    return url;
  }

  // True if the reply names another region, and a request there would differ.
  bool FollowRegion(const HttpRequest& request, const HttpReply& reply) {
    const std::string region = FirstOf({reply.Header("x-amz-bucket-region"), ErrorWord(reply, "Region")});
    if (!IsRegion(region) || reply.status < 300 || reply.status > 403) return false;
    const bool changes_request = BucketUrl(region).host != request.url.host ||
                                 (!request.sign_as.empty() && SignAs(region) != request.sign_as);
    const std::lock_guard lock(mutex_);
    if (changes_request) region_ = region;
    return changes_request;
  }

  std::string Cause(const HttpRequest& request, int status, const std::string& code) const {
    if (IsPassingCode(code)) return "the server is busy";
    if (code == "NoSuchBucket") return "check the bucket's name, and the endpoint " + request.url.Origin();
    if (code == "NoSuchKey") return "check the path";
    if (IsExpiry(code)) return "the credentials have expired; renew them, or use a credential_process";
    if (code == "InvalidAccessKeyId") return "check the access key, and the endpoint " + request.url.Origin();
    if (code == "SignatureDoesNotMatch") return "check the secret key";
    if (code == "RequestTimeTooSkewed") return "set this machine's clock";
    if (code == "InvalidObjectState") return "the object is archived; restore it";
    if (status == 301 || status == 400) return "check the region, the endpoint and the credentials";
    if (status != 401 && status != 403) return "";
    if (!credentials_) {
      return "the request was anonymous, as --s3-anonymous, s3_anonymous or SHARDPACK_S3_ANONYMOUS asks; "
             "check the path, and that the bucket is public";
    }
    if (request.sign_as.empty()) {
      return absl::StrFormat(
          "no credentials were found, so the request was anonymous; set AWS_ACCESS_KEY_ID and "
          "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; for an instance's or a container's role, %s'",
          kCredentialProcessAdvice);
    }
    const bool pays = std::any_of(headers_.begin(), headers_.end(), [](const auto& header) {
      return header.starts_with("x-amz-request-payer:");
    });
    return absl::StrFormat(
        "check the permission s3:GetObject, and the path: without s3:ListBucket a missing file looks the "
        "same%s",
        pays ? "" : "; a requester-pays bucket needs the header 'x-amz-request-payer: requester'");
  }

  const S3Place place_;
  const std::vector<std::string> headers_;
  const std::string ca_file_;
  const std::unique_ptr<AwsCredentials> credentials_;
  // A dataset asks for a second file only once the server has let it ask for the first.
  std::atomic<bool> was_admitted_ = false;
  std::mutex mutex_;
  std::string region_, first_name_;
};

absl::StatusOr<S3Place> FindPlace(std::string_view location, const StorageOptions& options,
                                  const AwsProfile& profile) {
  location.remove_prefix(location.find("://") + 3);
  const size_t slash = location.find('/');
  S3Place place{std::string(location.substr(0, slash)),
                std::string(slash == location.npos ? "" : location.substr(slash + 1))};
  if (!IsMadeOf(place.bucket, "-._") || place.prefix.find('?') != std::string::npos) {
    return InvalidArgument("an S3 location must be s3://BUCKET/PATH, without keys, a port or a query");
  }

  if (const std::string endpoint = FirstOf({options.s3_endpoint, profile.Endpoint("s3")});
      !endpoint.empty()) {
    ASSIGN_OR_RETURN(place.endpoint, ParseEndpoint("S3", endpoint));
  }
  // Another service may have such a name, and a user who names the zone's endpoint may know better.
  if (!place.endpoint && (place.bucket.ends_with("--x-s3") || place.bucket.ends_with("--xa-s3"))) {
    return Unsupported(
        "s3://%s is an S3 Express directory bucket, which is not supported; copy the dataset to a general "
        "purpose bucket, or read it through a mount",
        place.bucket);
  }

  const std::string style =
      FirstOf({Variable("SHARDPACK_S3_ADDRESSING"), profile.Get("s3.addressing_style"), "auto"});
  if (!IsOneOf(style, {"auto", "path", "virtual"})) {
    return InvalidArgument("the S3 addressing style is '%s', but must be auto, path or virtual",
                           Printable(style));
  }
  // AWS's certificate does not cover a name with dots.
  const bool fits_host = IsMadeOf(place.bucket, "-") && place.bucket == AsciiLower(place.bucket);
  place.bucket_in_host = style == "virtual" || (style == "auto" && !place.endpoint && fits_host);
  return place;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Remote>> NewS3Remote(const std::string& location,
                                                    const StorageOptions& options) {
  ASSIGN_OR_RETURN(const AwsProfile profile, AwsProfile::Load(options.s3_profile));
  ASSIGN_OR_RETURN(S3Place place, FindPlace(location, options, profile));
  std::string region = FirstOf({options.s3_region, profile.Region(), "us-east-1"});
  if (!IsRegion(region)) {
    return InvalidArgument("'%s' is not an S3 region; give one such as us-east-1", Printable(region));
  }
  // Other headers are meant for a web server, and may be its secrets.
  ASSIGN_OR_RETURN(std::vector<std::string> headers, CheckHeaders(options.headers));
  std::erase_if(headers, [](const std::string& header) { return !header.starts_with("x-amz-"); });
  std::string ca_file = FirstOf({options.ca_file, Variable("AWS_CA_BUNDLE"), profile.Get("ca_bundle")});
  auto credentials =
      options.s3_anonymous
          ? nullptr
          : std::make_unique<AwsCredentials>(options.s3_profile, StsDefaults{region, ca_file}, options.log);
  return std::make_unique<S3Remote>(std::move(place), std::move(region), std::move(headers),
                                    std::move(credentials), std::move(ca_file));
}

}  // namespace shardpack
