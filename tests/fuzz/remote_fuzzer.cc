// A location on the Hub, and a server's refusal. No request is sent. The input is a location, a RateLimit
// header and an error's body.
#include <cstdlib>

#include "common/storage/http/faults.h"
#include "common/storage/http/hub_remote.h"
#include "common/storage/s3/aws_reply.h"
#include "tests/fuzz/fuzzer.h"

namespace shardpack::testing {

std::vector<std::string> Seeds() {
  return {JoinParts({"hf://datasets/owner/name", "\"api\";r=0;t=55", "<Error><Code>SlowDown</Code></Error>"}),
          JoinParts({"hf://datasets/a.b/c@refs/pr/7/sub folder/x", "limit=9, remaining=0, reset=3",
                     "<Code>a&amp;b</Code>"}),
          JoinParts({"hf://datasets/name@v%2F1/train"})};
}

bool Fuzz(std::string_view input) {
  constexpr char kEndpoint[] = "http://127.0.0.1:9";
  [[maybe_unused]] static const int set = setenv("HF_ENDPOINT", kEndpoint, 1) + unsetenv("HF_HUB_OFFLINE");
  const std::vector<std::string> parts = SplitParts(input, 3);
  const absl::StatusOr<std::unique_ptr<Remote>> remote = NewHubRemote(parts[0], {.bearer_token = "token"});
  if (!Accepted(remote)) return false;
  const Answer answer{(*remote)->Request("file", 0, {}).value(),
                      {.status = 429, .headers = {{"ratelimit", parts[1]}}, .error_body = parts[2]}};
  const Url& url = answer.request.url;
  FUZZ_REQUIRE(url.Origin() == kEndpoint && url.path.ends_with("/file") && url.query.empty());

  const Fault fault = FaultOf(answer, **remote);
  FUZZ_REQUIRE(fault.kind == Fault::Kind::kPassing && fault.asked_seconds >= 0);
  FUZZ_REQUIRE(
      IsSafeToPrint((*remote)->Describe("") + Message(fault.status) + ErrorWord(answer.reply, "Code")));
  return true;
}

}  // namespace shardpack::testing
