// Nothing here opens a socket.
#include "common/base/units.h"
#include "common/storage/http/metadata_guard.h"
#include "common/storage/http/remote.h"
#include "common/storage/s3/aws_credentials.h"
#include "tests/support/files.h"
#include "tests/support/loopback_server.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

TEST_CASE("Instance-metadata addresses are known in every spelling") {
  for (const char* host : {"169.254.169.254",
                           "169.254.170.2",
                           "169.254.169.254.",
                           "2852039166",
                           "0xA9FEA9FE",
                           "0251.0376.0251.0376",
                           "169.254.43518",
                           "100.100.100.200",
                           "168.63.129.16",
                           "192.0.0.192",
                           "[fd00:ec2::254]",
                           "FD00:EC2:0::23",
                           "fd20:ce::254",
                           "::ffff:169.254.169.254",
                           "[::ffff:a9fe:aa02]",
                           "64:ff9b::100.100.100.200",
                           "fe80::1%eth0",
                           "fd00:c1::a9fe:a9fe",
                           "metadata.google.internal",
                           "Metadata.Google.Internal.",
                           "metadata",
                           "instance-data"}) {
    INFO(host);
    CHECK(IsInstanceMetadata(host));
  }
  for (const char* host :
       {"127.0.0.1", "[::1]", "10.0.0.1", "169.253.169.254", "169.255.0.1", "100.100.100.201", "192.0.0.1",
        "fd00::254", "::ffff:10.0.0.1", "metadata.example.com", ""}) {
    INFO(host);
    CHECK_FALSE(IsInstanceMetadata(host));
  }
}

TEST_CASE("A URL is taken apart, and shown without its secrets") {
  const Url url = Must(Url::Parse("HTTPS://me:p%40ss:@word@Example.COM:443/a b/%2F%/?sig=a%2Bb&c=/d#part"));
  CHECK(url.user == "me");
  CHECK(url.password == "p@ss:@word");
  CHECK(url.Child("x+y").query == "?sig=a%2Bb&c=/d");
  CHECK(url.Child("x+y").WithoutSecrets() == "https://example.com/a%20b/%2F%25/x%2By");
  CHECK(Must(Url::Parse("http://[::1]:81?a")).Child("x").WithoutSecrets() == "http://[::1]:81/x");
}

TEST_CASE("A bad location or header is wrong usage, and is not quoted") {
  UsePlainEnvironment();
  const auto check = [](const std::string& location, const StorageOptions& options) {
    INFO(location);
    const absl::Status status = OpenStorage(location, options).status();
    CHECK(InvalidArgument.Matches(status));
    CHECK(Message(status).find("hush") == std::string::npos);
  };
  for (const char* location : {"ftp://me:hush@host/", "http://", "http://me:hush/x@host/",
                               "http://host:99999/?hush", "http://ho%73t/?hush", "http://[::1/", "s3://",
                               "s3://key:hush@bucket/x", "s3://bucket/x?hush", "file://host/x"}) {
    check(location, {});
  }
  for (const char* header :
       {"hush", ": hush", "A B: hush", "A: hush\r\nB: c", "A: hush\nB", "A:", "Range: hush"}) {
    check("http://host/", {.headers = {header}});
  }
  check("http://host/", {.bearer_token = "hush\r\nB: c"});
  check("s3://bucket", {.s3_endpoint = "http://me:hush@host"});
  check("s3://bucket", {.s3_region = "a.example.com/"});
  check("s3://bucket", {.s3_profile = "absent"});
}

TEST_CASE("Locations are joined and split") {
  CHECK(JoinLocation("out", "a b") == "out/a b");
  CHECK(JoinLocation("what?", "a") == "what?/a");
  CHECK(JoinLocation("s3://b/p/", "a b") == "s3://b/p/a b");
  CHECK(JoinLocation("https://h/p?sig=a/b", "a b") == "https://h/p/a%20b?sig=a/b");
  CHECK(JoinLocation("https://h?s", "a") == "https://h/a?s");
  const auto split = [](const char* location) {
    const FolderAndName parts = SplitLocation(location);
    return parts.folder + " | " + parts.name;
  };
  CHECK(split("a.tar") == ". | a.tar");
  CHECK(split("/x/a%20.tar") == "/x/ | a%20.tar");
  CHECK(split("https://h/p/a%20b.tar?sig=a/b") == "https://h/p/?sig=a/b | a b.tar");
  CHECK(split("https://me:hush@h") == "https://me:hush@h | ");
}

std::string S3Url(const std::string& location, const StorageOptions& options = {}) {
  return Must(Must(NewS3Remote(location, options))->Request("f", Now() + 60, {})).url.WithoutSecrets();
}

TEST_CASE("An S3 URL follows the bucket, the region, the endpoint and the style") {
  UsePlainEnvironment();
  CHECK(S3Url("s3://b/a +=") == "https://b.s3.us-east-1.amazonaws.com/a%20%2B%3D/f");
  CHECK(S3Url("s3://b.c", {.s3_region = "cn-north-1"}) == "https://s3.cn-north-1.amazonaws.com.cn/b.c/f");

  const TempDir folder;
  Spit(folder / "config",
       "[default]\nendpoint_url = http://profile/base/\n"
       "[ profile  v ] # note\r\nendpoint_url=http://v:81\r\ns3 =\r\n  addressing_style = virtual\r\n"
       "[profile s]\nendpoint_url = http://all\nservices = own\n[services own]\ns3 =\n  endpoint_url = "
       "http://own\n"
       "ec2 =\n  endpoint_url = http://other\n");
  setenv("AWS_CONFIG_FILE", (folder / "config").c_str(), 1);
  CHECK(S3Url("s3://b/p/") == "http://profile/base/b/p/f");
  CHECK(S3Url("s3://b/p", {.s3_profile = "v"}) == "http://b.v:81/p/f");
  CHECK(S3Url("s3://b", {.s3_profile = "s"}) == "http://own/b/f");
  setenv("AWS_ENDPOINT_URL", "http://any", 1);
  CHECK(S3Url("s3://b") == "http://any/b/f");
  setenv("AWS_ENDPOINT_URL_S3", "http://s3", 1);
  CHECK(S3Url("s3://b") == "http://s3/b/f");
  setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true", 1);
  CHECK(S3Url("s3://b") == "https://b.s3.us-east-1.amazonaws.com/f");
  CHECK(S3Url("s3://b", {.s3_endpoint = "http://option"}) == "http://option/b/f");
}

TEST_CASE("A bucket in another region moves to that region's host") {
  UsePlainEnvironment();
  const auto remote = Must(NewS3Remote("s3://b", {}));
  const HttpReply moved{.status = 301, .headers = {{"x-amz-bucket-region", "eu-west-1"}}};
  CHECK(remote->Recover(Must(remote->Request("f", Now() + 60, {})), moved));
  const HttpRequest second = Must(remote->Request("f", Now() + 60, {}));
  CHECK(second.url.host == "b.s3.eu-west-1.amazonaws.com");
  CHECK_FALSE(remote->Recover(second, moved));
  CHECK_FALSE(remote->Recover(second, {.status = 301, .headers = {{"x-amz-bucket-region", "example.com/"}}}));
}

TEST_CASE("A credential_process is run once, kept through a failure, and ended by a deadline or a stop") {
  UsePlainEnvironment();
  const TempDir folder;
  Spit(folder / "config", "[default]\ncredential_process = cat '" + folder / "keys" +
                              "'\n[profile hung]\ncredential_process = sleep 1000\n");
  setenv("AWS_CONFIG_FILE", (folder / "config").c_str(), 1);
  const auto publish = [&](const char* id) {
    Spit(folder / "keys",
         absl::StrFormat(R"({"Version": 1, "AccessKeyId": "%s", "SecretAccessKey": "s"})", id));
  };
  AwsCredentials credentials("");
  const auto get = [&] { return credentials.Get(Now() + 60, {}); };
  CHECK(Mismatch.Matches(get().status()));
  publish("one");
  CHECK(Must(get()).id == "one");
  publish("two");
  CHECK(Must(get()).id == "one");
  credentials.Reject("one");
  CHECK(Must(get()).id == "two");
  Spit(folder / "keys", "{");
  credentials.Reject("one");
  CHECK(Must(get()).id == "two");
  credentials.Reject("two");
  CHECK(IoError.Matches(get().status()));

  CHECK_FAILS(AwsCredentials("hung").Get(Now() + 0.1, {}), "did not finish in time");
  std::stop_source source;
  source.request_stop();
  CHECK(absl::IsCancelled(AwsCredentials("hung").Get(Now() + 1000, source.get_token()).status()));
}

TEST_CASE("A rotated credentials file is read again, and an emptied one does not mean anonymous access") {
  UsePlainEnvironment();
  const TempDir folder;
  setenv("AWS_SHARED_CREDENTIALS_FILE", (folder / "keys").c_str(), 1);
  AwsCredentials credentials("");
  for (const std::string id : {"one", "two"}) {
    Spit(folder / "keys", "[default]\naws_secret_access_key = s\naws_access_key_id = " + id);
    CHECK(Must(credentials.Get(Now() + 60, {})).id == id);
    credentials.Reject(id);
    Spit(folder / "keys", "");
    CHECK(IoError.Matches(credentials.Get(Now() + 60, {}).status()));
  }
}

}  // namespace
}  // namespace shardpack::testing
