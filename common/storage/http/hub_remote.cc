#include "common/storage/http/hub_remote.h"

#include "common/base/descriptor.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/flat_json.h"
#include "common/storage/http/http_storage.h"

namespace shardpack {
namespace {

constexpr std::string_view kHubStart = "hf://datasets/";

struct HubLocation {
  std::string repository, revision = "main", path;

  static absl::StatusOr<HubLocation> Parse(std::string_view text) {
    const bool is_dataset = text.starts_with(kHubStart);
    text.remove_prefix(is_dataset ? kHubStart.size() : 0);
    const auto take = [&](size_t size) {
      const std::string_view taken = text.substr(0, size);
      text.remove_prefix(taken.size());
      return std::string(taken);
    };
    const size_t slash = text.find_first_of("/@");
    HubLocation place{
        take(slash == text.npos || text[slash] == '@' ? slash : text.find_first_of("/@", slash + 1))};
    if (text.starts_with('@')) {
      text.remove_prefix(1);
      // These revisions may keep their slashes.
      const size_t name =
          text.starts_with("refs/pr/") || text.starts_with("refs/convert/") ? text.find('/', 5) + 1 : 0;
      place.revision = PercentDecode(take(text.find('/', name)));
    }
    place.path = text.substr(text.empty() ? 0 : 1);
    if (is_dataset && IsMadeOf(place.repository, "/-_.") && !place.repository.ends_with('/') &&
        !place.revision.empty())
      return place;
    return InvalidArgument(
        "a dataset on the Hub must be like hf://datasets/OWNER/NAME, with an optional @REVISION and /PATH");
  }

  bool is_pinned() const {
    return revision.size() == 40 && revision.find_first_not_of("0123456789abcdef") == std::string::npos;
  }
  std::string EncodedRevision() const { return PercentEncodePart(revision); }
  std::string Text() const {
    return JoinPath(absl::StrFormat("%s%s@%s", kHubStart, repository, EncodedRevision()), path);
  }
};

// As huggingface_hub reads its switches.
bool IsSwitchedOn(const char* variable) {
  return IsOneOf(AsciiLower(GetEnv(variable).value_or("")), {"1", "on", "yes", "true"});
}

// Where huggingface_hub looks for it.
std::string FindHubToken() {
  if (IsSwitchedOn("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  if (std::string token = FirstVariable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}); !token.empty()) return token;
  const std::string cache = GetEnv("XDG_CACHE_HOME").value_or(GetEnv("HOME").value_or("") + "/.cache");
  const std::string home = GetEnv("HF_HOME").value_or(cache + "/huggingface");
  return ReadFile(GetEnv("HF_TOKEN_PATH").value_or(home + "/token"), 64 * kKiB).value_or("");
}

class HubRemote final : public Remote {
 public:
  // Reads the files below `path` on the Hub's server.
  static absl::StatusOr<std::unique_ptr<Remote>> Make(const HubLocation& place, const std::string& path,
                                                      StorageOptions options) {
    if (IsSwitchedOn("HF_HUB_OFFLINE"))
      return Unsupported("HF_HUB_OFFLINE forbids reading %s; unset it, or download the dataset",
                         Printable(place.Text()));
    if (options.bearer_token.empty()) options.bearer_token = FindHubToken();
    const std::string endpoint = GetEnv("HF_ENDPOINT").value_or("https://huggingface.co");
    ASSIGN_OR_RETURN(std::unique_ptr<Remote> web, NewWebRemote(JoinPath(endpoint, path), options));
    return std::unique_ptr<Remote>(new HubRemote(place.Text(), std::move(web)));
  }

  std::string Describe(const std::string& name) const override { return Printable(JoinPath(shown_, name)); }

  absl::StatusOr<HttpRequest> Request(const std::string& name, double deadline,
                                      const std::stop_token& stop) override {
    return web_->Request(name, deadline, stop);
  }

  std::string Explain(const HttpRequest& /*request*/, const HttpReply& reply) const override {
    const std::string code = reply.Header("x-error-code"),
                      login = "log in with 'hf auth login', or set HF_TOKEN";
    if (code == "GatedRepo")
      return "the dataset is gated; accept its conditions on its page of the Hub, and " + login;
    if (code == "RevisionNotFound") return "there is no such revision; check what follows the @";
    if (code == "RepoNotFound" || reply.status == 401 || reply.status == 403)
      return "the dataset does not exist, or is private; check its name, or " + login;
    return "";
  }

  std::string ca_file() const override { return web_->ca_file(); }

 private:
  HubRemote(std::string shown, std::unique_ptr<Remote> web)
      : shown_(std::move(shown)), web_(std::move(web)) {}

  const std::string shown_;
  const std::unique_ptr<Remote> web_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Remote>> NewHubRemote(const std::string& location,
                                                     const StorageOptions& options) {
  ASSIGN_OR_RETURN(const HubLocation place, HubLocation::Parse(location));
  return HubRemote::Make(place,
                         absl::StrFormat("datasets/%s/resolve/%s/%s", place.repository,
                                         place.EncodedRevision(), PercentEncode(place.path)),
                         options);
}

absl::StatusOr<std::string> PinRevision(const std::string& location, const StorageOptions& options) {
  if (SchemeOf(Trim(location)) != "hf") return location;
  ASSIGN_OR_RETURN(HubLocation place, HubLocation::Parse(Trim(location)));
  if (place.is_pinned()) return place.Text();
  ASSIGN_OR_RETURN(std::unique_ptr<Remote> api,
                   HubRemote::Make(place,
                                   absl::StrFormat("api/datasets/%s/revision/%s?expand=sha", place.repository,
                                                   place.EncodedRevision()),
                                   options));
  ASSIGN_OR_RETURN(const std::string reply,
                   ReadWhole(*NewHttpStorage(std::move(api), options), "", 64 * kMiB));
  const std::string shown = Printable(place.Text());
  place.revision = ParseFlatJson(reply).value_or(std::map<std::string, std::string>())["sha"];
  if (place.is_pinned()) return place.Text();
  return IoError("the server names no commit for %s; check HF_ENDPOINT and any proxy", shown);
}

}  // namespace shardpack
