// The one policy for retrying transient faults.
#pragma once

#include <stop_token>

#include "common/base/status.h"

namespace shardpack {

class Retry {
 public:
  Retry(double timeout_seconds, std::stop_token stop);

  // Call after a transient `fault`. Sleeps for a jittered, growing time, or `at_least_seconds`, and
  // returns OK to try again. Past the deadline it returns a Timeout that quotes the fault.
  absl::Status Backoff(const absl::Status& fault, double at_least_seconds = 0);

  // Bytes have arrived: the next fault starts from a short wait again. The deadline stays.
  void NoteProgress() { failures_in_a_row_ = 0; }

  double seconds_left() const;

 private:
  const double start_, deadline_;
  const std::stop_token stop_;
  int attempts_ = 0, failures_in_a_row_ = 0;
};

// False if `stop` ended the sleep.
bool SleepFor(double seconds, const std::stop_token& stop);

}  // namespace shardpack
