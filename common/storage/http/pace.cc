#include "common/storage/http/pace.h"

#include <algorithm>
#include <utility>

#include "common/base/units.h"

namespace shardpack {

void Pace::Begin(const HttpReply& reply, double now) {
  heard_at_ = period_start_ = now;
  resumable_ = reply.status == 206;
  const uint64_t wanted = transfer_.last + 1 - (resumable_ ? transfer_.first : 0);
  const auto length = ParseInteger<uint64_t>(reply.Header("content-length"));
  expected_ = std::min(wanted, length.value_or(resumable_ ? wanted : 0));
}

void Pace::Take(uint64_t bytes, double now) {
  heard_at_ = now;
  // Patience is for a reply that starts late or cannot be resumed. Any other gets the usual period.
  if (resumable_ && period_ > transfer_.silence_seconds) {
    period_ = transfer_.silence_seconds;
    period_start_ = now;
  }
  received_ += bytes;
}

bool Pace::Crawls(double now) {
  if (received_ >= expected_ || now - period_start_ < period_) return false;
  const auto bytes = static_cast<double>(received_ - std::exchange(received_before_period_, received_));
  const double rate = bytes / (now - std::exchange(period_start_, now));
  const auto to_go = static_cast<double>(expected_ - received_);
  const double seconds_left = transfer_.deadline - now;
  // A whole file would start again from its first byte, so it is dropped only if it cannot arrive in time.
  if (!resumable_) return to_go > rate * seconds_left;
  if (to_go <= rate * period_) return false;
  return rate < transfer_.usual_bytes_per_second / 4 || to_go > rate * seconds_left / 2;
}

}  // namespace shardpack
