#pragma once

#include <condition_variable>
#include <limits>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "common/base/status.h"

namespace shardpack {

struct AwsKeys {
  std::string id, secret, token;                                // No id means anonymous access.
  double expires_at = std::numeric_limits<double>::infinity();  // On the clock of Now().
};

// Keys from the environment, a profile or its credential_process, kept fresh. Safe to call from many threads.
class AwsCredentials {
 public:
  // A `profile` that is named here wins over keys in the environment.
  explicit AwsCredentials(std::string profile) : profile_(std::move(profile)) {}

  // An IoError means that keys were loaded before but could not be refreshed. It is worth another try.
  absl::StatusOr<AwsKeys> Get(double deadline, const std::stop_token& stop);

  // Notes that the server has rejected the keys with this id, so that the next Get loads keys again.
  void Reject(const std::string& id);

 private:
  const std::string profile_;
  std::mutex mutex_;
  std::condition_variable_any loaded_;
  std::optional<AwsKeys> keys_;
  double refresh_at_ = 0;
  bool loading_ = false, rejected_ = false;
};

}  // namespace shardpack
