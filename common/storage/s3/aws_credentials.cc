#include "common/storage/s3/aws_credentials.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/flat_json.h"
#include "common/storage/http/headers.h"
#include "common/storage/s3/aws_profile.h"
#include "common/storage/s3/shell_command.h"

namespace shardpack {
namespace {

constexpr double kRefreshMarginSeconds = 300, kProcessSeconds = 60, kPauseAfterFailureSeconds = 10;

absl::StatusOr<AwsKeys> Checked(AwsKeys keys, const std::string& source) {
  for (std::string* part : {&keys.id, &keys.secret, &keys.token}) {
    *part = std::string(Trim(*part));
    if (!IsHeaderValue(*part))
      return Mismatch("the AWS keys from %s hold control characters; correct them", source);
  }
  if (keys.id.empty() || keys.secret.empty()) {
    return Mismatch("%s must give both an access key id and a secret access key", source);
  }
  return keys;
}

absl::StatusOr<AwsKeys> FromProcess(const AwsProfile& profile, double deadline, const std::stop_token& stop) {
  const std::string source = "the credential_process of the AWS profile '" + Printable(profile.name) + "'";
  const absl::StatusOr<std::string> output =
      RunShellCommand(profile.Get("credential_process"), std::min(deadline, Now() + kProcessSeconds), stop);
  if (stop.stop_requested()) return absl::CancelledError();
  if (!output.ok())
    return Mismatch("%s failed: %s; run it by hand to see why", source, output.status().message());
  auto members = ParseFlatJson(*output);
  if (!members || (*members)["Version"] != "1") {
    return Mismatch("%s did not print a JSON object with \"Version\": 1; run it by hand to see why", source);
  }
  AwsKeys keys{(*members)["AccessKeyId"], (*members)["SecretAccessKey"], (*members)["SessionToken"]};
  if (const std::string& expiration = (*members)["Expiration"]; !expiration.empty()) {
    absl::Time time;
    if (!absl::ParseTime(absl::RFC3339_full, expiration, &time, nullptr)) {
      return Mismatch("%s printed an Expiration that is not like 2030-01-31T12:00:00Z; correct it", source);
    }
    keys.expires_at = Now() + absl::ToDoubleSeconds(time - absl::Now());
  }
  return Checked(std::move(keys), source);
}

absl::StatusOr<AwsKeys> Load(const std::string& profile_name, double deadline, const std::stop_token& stop) {
  const auto variable = [](const char* name) { return GetEnv(name).value_or(""); };
  AwsKeys keys{variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
               variable("AWS_SESSION_TOKEN")};
  if (profile_name.empty() && !(keys.id.empty() && keys.secret.empty())) {
    return Checked(std::move(keys), "the environment (AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY)");
  }

  ASSIGN_OR_RETURN(const AwsProfile profile, AwsProfile::Load(profile_name));
  const std::string source = "the AWS profile '" + Printable(profile.name) + "'";
  const auto unsupported = [&](const char* setting) {
    return Unsupported(
        "%s uses %s, which is not supported; use another profile that has 'credential_process = aws "
        "configure "
        "export-credentials --profile %s --format process'",
        source, setting, Printable(profile.name));
  };
  // Keys beside a role_arn are only for assuming that role. Using them would read as another identity.
  if (!profile.Get("role_arn").empty()) return unsupported("role_arn");
  keys = {profile.Get("aws_access_key_id"), profile.Get("aws_secret_access_key"),
          profile.Get("aws_session_token")};
  if (!keys.id.empty() || !keys.secret.empty()) return Checked(std::move(keys), source);
  if (!profile.Get("credential_process").empty()) return FromProcess(profile, deadline, stop);
  for (const char* setting :
       {"sso_session", "sso_start_url", "web_identity_token_file", "credential_source", "login_session"}) {
    if (!profile.Get(setting).empty()) return unsupported(setting);
  }
  return AwsKeys{};
}

}  // namespace

absl::StatusOr<AwsKeys> AwsCredentials::Get(double deadline, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto usable = [&] { return keys_ && !rejected_ && Now() < keys_->expires_at; };
  // One thread refreshes, while the others go on with the old keys if they can.
  if (!loaded_.wait(lock, stop, [&] { return !loading_ || usable(); })) return absl::CancelledError();
  if (keys_ && usable() && (loading_ || Now() < refresh_at_)) return *keys_;
  loading_ = true;
  lock.unlock();
  AwsKeys fresh;
  absl::Status status = Guarded([&]() -> absl::Status {
    ASSIGN_OR_RETURN(fresh, Load(profile_, deadline, stop));
    return absl::OkStatus();
  });
  lock.lock();
  loading_ = false;
  loaded_.notify_all();

  // Keys that vanish are a passing fault, as when the credentials file is halfway through being rewritten.
  if (status.ok() && fresh.id.empty() && keys_ && !keys_->id.empty()) {
    status = IoError("the AWS profile no longer has keys; restore them");
  }
  if (status.ok()) {
    // Keys that arrive expired suggest a wrong clock. Use them for a while and let the server decide, rather
    // than loading keys again for each request.
    if (fresh.expires_at <= Now()) fresh.expires_at = Now() + kPauseAfterFailureSeconds;
    const double lifetime = fresh.expires_at - Now();
    refresh_at_ = fresh.expires_at - std::min(kRefreshMarginSeconds, lifetime / 2);
    rejected_ = false;
    keys_ = fresh;
    return fresh;
  }
  if (!keys_) return status;
  refresh_at_ = Now() + kPauseAfterFailureSeconds;
  if (usable()) return *keys_;
  return IoError("%s", status.message());
}

void AwsCredentials::Reject(const std::string& id) {
  const std::lock_guard lock(mutex_);
  if (keys_ && keys_->id == id) rejected_ = true;
}

}  // namespace shardpack
