#include "common/storage/s3/aws_profile.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/base/text.h"
#include "common/base/text_file.h"

namespace shardpack {
namespace {

std::string PathOf(const char* variable, const char* usual) {
  const std::string path = GetEnv(variable).value_or(usual);
  return path.starts_with("~/") ? GetEnv("HOME").value_or("") + path.substr(1) : path;
}

// A container's user often cannot enter its home folder, which is as good as having no file.
absl::StatusOr<std::string> ReadIfThere(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0) return "";
  return ReadTextFile(path);
}

// `[ profile  "a b" ] # note` gives `profile a b`.
std::string Heading(std::string_view line) {
  std::string heading(line.substr(1, line.find(']') - 1));
  std::erase(heading, '"');
  absl::RemoveExtraAsciiWhitespace(&heading);
  return heading;
}

}  // namespace

absl::StatusOr<AwsProfile> AwsProfile::Load(const std::string& name) {
  AwsProfile profile{name.empty() ? GetEnv("AWS_PROFILE").value_or("default") : name};
  const std::string config_path = PathOf("AWS_CONFIG_FILE", "~/.aws/config");
  const std::string credentials_path = PathOf("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
  ASSIGN_OR_RETURN(const std::string config, ReadIfThere(config_path));
  ASSIGN_OR_RETURN(const std::string credentials, ReadIfThere(credentials_path));

  const bool is_default = profile.name == "default";
  if (is_default) profile.Merge(config, "default");
  const bool in_config = profile.Merge(config, "profile " + profile.name);
  const bool in_credentials = profile.Merge(credentials, profile.name);
  AwsProfile credentials_only;
  credentials_only.Merge(credentials, profile.name);
  profile.has_keys_in_credentials_file = !credentials_only.Get("aws_access_key_id").empty();
  if (!is_default && !in_config && !in_credentials) {
    return InvalidArgument("the AWS profile '%s' is in neither %s nor %s; check its name",
                           Printable(profile.name), Printable(config_path), Printable(credentials_path));
  }
  if (const std::string services = profile.Get("services"); !services.empty()) {
    profile.Merge(config, "services " + services);
  }
  return profile;
}

bool AwsProfile::Merge(std::string_view text, std::string_view section) {
  bool found = false, inside = false;
  std::string parent;
  size_t parent_indent = 0;
  for (const absl::string_view raw : absl::StrSplit(absl::string_view(text.data(), text.size()), '\n')) {
    const std::string_view line = Trim({raw.data(), raw.size()});
    if (line.starts_with('[')) {
      inside = Heading(line) == section;
      found |= inside;
      parent.clear();
      continue;
    }
    const size_t equals = line.find('=');
    if (!inside || equals == line.npos || line.starts_with('#') || line.starts_with(';')) continue;
    const std::string key = AsciiLower(Trim(line.substr(0, equals)));
    const std::string_view value = Trim(line.substr(equals + 1));
    const size_t indent = line.data() - raw.data();
    if (indent <= parent_indent) parent.clear();
    settings[parent + key] = value;
    if (parent.empty() && value.empty()) {
      parent = key + ".";
      parent_indent = indent;
    }
  }
  return found;
}

std::string AwsProfile::Get(const std::string& key) const {
  const auto found = settings.find(key);
  return found == settings.end() ? "" : found->second;
}

std::string AwsProfile::Region() const {
  return FirstOf({FirstVariable({"AWS_REGION", "AWS_DEFAULT_REGION"}), Get("region")});
}

std::string AwsProfile::Endpoint(const std::string& service) const {
  const std::string ignore =
      FirstOf({Variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"), Get("ignore_configured_endpoint_urls")});
  if (AsciiLower(ignore) == "true") return "";
  return FirstOf({Variable(("AWS_ENDPOINT_URL_" + absl::AsciiStrToUpper(service)).c_str()),
                  Variable("AWS_ENDPOINT_URL"), Get(service + ".endpoint_url"), Get("endpoint_url")});
}

std::string AwsHost(const std::string& service, const std::string& region) {
  const char* domain = region.starts_with("cn-")     ? "amazonaws.com.cn"
                       : region.starts_with("eusc-") ? "amazonaws.eu"
                                                     : "amazonaws.com";
  return service + "." + AsciiLower(region) + "." + domain;
}

absl::StatusOr<Url> ParseEndpoint(const std::string& service, const std::string& endpoint) {
  absl::StatusOr<Url> url = Url::Parse(endpoint);
  RETURN_IF_ERROR(Annotate(url.status(), "the " + service + " endpoint cannot be used: "));
  if (!url->user.empty() || !url->password.empty() || !url->query.empty()) {
    return InvalidArgument("the %s endpoint must have neither a password nor a query", service);
  }
  return url;
}

std::string FirstOf(std::initializer_list<std::string> choices) {
  const auto* found =
      std::find_if(choices.begin(), choices.end(), [](const auto& own) { return !own.empty(); });
  return found == choices.end() ? "" : *found;
}

std::string Variable(const char* name) { return GetEnv(name).value_or(""); }

bool IsRegion(std::string_view text) { return text.size() <= 64 && IsMadeOf(text, "-_"); }

}  // namespace shardpack
