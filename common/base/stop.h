#pragma once

#include <stop_token>

#include "common/base/status.h"

namespace shardpack {

// Long loops call this so that a pack ends soon after a stop request. It then ends as after any failure.
inline absl::Status CheckNotStopped(const std::stop_token& stop) {
  return stop.stop_requested() ? absl::CancelledError("the pack was stopped") : absl::OkStatus();
}

}  // namespace shardpack
