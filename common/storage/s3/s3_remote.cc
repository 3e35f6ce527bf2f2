#include <algorithm>
#include <mutex>

#include "common/base/text.h"
#include "common/storage/http/headers.h"
#include "common/storage/http/remote.h"
#include "common/storage/s3/aws_credentials.h"
#include "common/storage/s3/aws_profile.h"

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

bool IsRegion(std::string_view text) { return text.size() <= 64 && IsMadeOf(text, "-_"); }

// A one-word element of an error's XML. The rest of the body is never shown: it may echo the token.
std::string XmlWord(const HttpReply& reply, const std::string& element) {
  const std::string& body = reply.error_body;
  const size_t tag = body.find("<" + element + ">");
  if (tag == std::string::npos) return "";
  const size_t start = tag + element.size() + 2;
  const std::string word = body.substr(start, body.find('<', start) - start);
  return word.size() <= 64 && IsMadeOf(word, "-_") ? word : "";
}

bool IsExpiry(const std::string& code) { return code == "ExpiredToken" || code == "TokenRefreshRequired"; }

std::string FirstOf(std::initializer_list<std::string> choices) {
  const auto found =
      std::find_if(choices.begin(), choices.end(), [](const auto& own) { return !own.empty(); });
  return found == choices.end() ? "" : *found;
}

std::string Variable(const char* name) { return GetEnv(name).value_or(""); }

class S3Remote final : public Remote {
 public:
  S3Remote(S3Place place, std::string region, std::vector<std::string> headers, std::string profile,
           std::string ca_file)
      : place_(std::move(place)),
        headers_(std::move(headers)),
        ca_file_(std::move(ca_file)),
        credentials_(std::move(profile)),
        region_(std::move(region)) {}

  std::string Describe(const std::string& name) const override {
    const std::string folder = "s3://" + place_.bucket + (place_.prefix.empty() ? "" : "/" + place_.prefix);
    return Printable(name.empty() ? folder : JoinPath(folder, name));
  }

  absl::StatusOr<HttpRequest> Request(const std::string& name, double deadline,
                                      const std::stop_token& stop) override {
    ASSIGN_OR_RETURN(const AwsKeys keys, credentials_.Get(deadline, stop));
    std::unique_lock lock(mutex_);
    const std::string region = region_;
    lock.unlock();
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
    const std::string code = XmlWord(reply, "Code");
    const bool is_signed = !request.sign_as.empty();
    // Services other than AWS forget expired keys instead of calling them expired.
    if (is_signed && (IsExpiry(code) || code == "InvalidAccessKeyId" || code == "InvalidToken")) {
      credentials_.Reject(request.url.user);
      return true;
    }
    const std::string region = FirstOf({reply.Header("x-amz-bucket-region"), XmlWord(reply, "Region")});
    if (!IsRegion(region) || reply.status < 300 || reply.status > 403) return false;
    const bool changes_request =
        BucketUrl(region).host != request.url.host || (is_signed && SignAs(region) != request.sign_as);
    const std::lock_guard lock(mutex_);
    if (changes_request) region_ = region;
    return changes_request;
  }

  std::string Explain(const HttpRequest& request, const HttpReply& reply) const override {
    const std::string code = XmlWord(reply, "Code");
    const std::string cause = Cause(request, reply.status, code);
    return code.empty() || cause.empty() ? code + cause : code + "; " + cause;
  }

  std::string ca_file() const override { return ca_file_; }

 private:
  static std::string SignAs(const std::string& region) { return "aws:amz:" + region + ":s3"; }

  Url BucketUrl(const std::string& region) const {
    Url url = place_.endpoint.value_or(Url{
        "https", "s3." + AsciiLower(region) + ".amazonaws.com" + (region.starts_with("cn-") ? ".cn" : "")});
    if (!place_.bucket_in_host) return url.Child(place_.bucket);
    url.host = AsciiLower(place_.bucket) + "." + url.host;
    return url;
  }

  static std::string Cause(const HttpRequest& request, int status, const std::string& code) {
    if (code == "NoSuchBucket") return "check the bucket's name, and the endpoint " + request.url.Origin();
    if (code == "NoSuchKey") return "check the path";
    if (IsExpiry(code)) return "the credentials have expired; renew them, or use a credential_process";
    if (code == "InvalidAccessKeyId") return "check the access key, and the endpoint " + request.url.Origin();
    if (code == "SignatureDoesNotMatch") return "check the secret key";
    if (code == "RequestTimeTooSkewed") return "set this machine's clock";
    if (code == "InvalidObjectState") return "the object is archived; restore it";
    if (status == 301 || status == 400) return "check the region, the endpoint and the credentials";
    if (status != 401 && status != 403) return "";
    if (request.sign_as.empty()) {
      return "no credentials were found, so the request was anonymous; set AWS_ACCESS_KEY_ID and "
             "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (an instance's or a pod's role needs a "
             "credential_process)";
    }
    return "check the permission s3:GetObject, and the path: without s3:ListBucket a missing file looks the "
           "same";
  }

  const S3Place place_;
  const std::vector<std::string> headers_;
  const std::string ca_file_;
  AwsCredentials credentials_;
  std::mutex mutex_;
  std::string region_;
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

  std::string endpoint = options.s3_endpoint;
  if (endpoint.empty() && AsciiLower(FirstOf({Variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"),
                                              profile.Get("ignore_configured_endpoint_urls")})) != "true") {
    endpoint = FirstOf({Variable("AWS_ENDPOINT_URL_S3"), Variable("AWS_ENDPOINT_URL"),
                        profile.Get("s3.endpoint_url"), profile.Get("endpoint_url")});
  }
  if (!endpoint.empty()) {
    const absl::StatusOr<Url> url = Url::Parse(endpoint);
    RETURN_IF_ERROR(Annotate(url.status(), "the S3 endpoint cannot be used: "));
    if (!url->user.empty() || !url->password.empty() || !url->query.empty()) {
      return InvalidArgument("the S3 endpoint must have neither a password nor a query");
    }
    place.endpoint = *url;
  }

  const std::string style =
      FirstOf({Variable("SHARDPACK_S3_ADDRESSING"), profile.Get("s3.addressing_style"), "auto"});
  if (style != "auto" && style != "path" && style != "virtual") {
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
  std::string region = FirstOf({options.s3_region, Variable("AWS_REGION"), Variable("AWS_DEFAULT_REGION"),
                                profile.Get("region"), "us-east-1"});
  if (!IsRegion(region)) {
    return InvalidArgument("'%s' is not an S3 region; give one such as us-east-1", Printable(region));
  }
  // Other headers are meant for a web server, and may be its secrets.
  ASSIGN_OR_RETURN(std::vector<std::string> headers, CheckHeaders(options.headers));
  std::erase_if(headers, [](const std::string& header) { return !header.starts_with("x-amz-"); });
  return std::make_unique<S3Remote>(
      std::move(place), std::move(region), std::move(headers), options.s3_profile,
      FirstOf({options.ca_file, Variable("AWS_CA_BUNDLE"), profile.Get("ca_bundle")}));
}

}  // namespace shardpack
