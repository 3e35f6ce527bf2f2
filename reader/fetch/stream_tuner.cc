#include "reader/fetch/stream_tuner.h"

#include <algorithm>

#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr double kWorthwhileGain = 1.1;
constexpr double kSettledSeconds = 20;
constexpr int kReadsToReject = 3, kReadsToConfirm = 16;
constexpr double kShortestTrialSeconds = 0.05;

}  // namespace

uint64_t StreamTuner::request_bytes() const {
  // Room for two more than are being read, which wait to be unpacked.
  return std::min(initial_.request_bytes, bytes_in_flight_ / (streams_ + 2));
}

StreamTuner::Ticket StreamTuner::Begin(double now) {
  Advance(now);
  ++active_;
  // A disk serves reads in turn. One that joins before all streams are busy has fewer ahead of it than share
  // its time, which would make any added stream look like a gain.
  return {trial_, share_clock_, active_ >= streams_};
}

void StreamTuner::End(const Ticket& ticket, double now, uint64_t bytes, bool backlog) {
  Advance(now);
  --active_;
  if (phase_ == Phase::kSettled) {
    // Other jobs come and go, and so the best choice changes.
    if (now >= settled_until_) Try(Phase::kBaseline, streams_);
    return;
  }
  if (ticket.trial != trial_ || !ticket.found_all_busy || !backlog) return;
  ++trial_reads_;
  trial_bytes_ += bytes;
  trial_seconds_ += share_clock_ - ticket.share_clock;
  // Reads differ in size, so a few can show a gain by chance. A trial that shows none ends early.
  const double rate = trial_bytes_ / trial_seconds_;
  const int fewest = IsBetter(rate) ? kReadsToConfirm : kReadsToReject;
  if (trial_reads_ >= std::max(fewest, streams_ / 2) && trial_seconds_ >= kShortestTrialSeconds)
    Conclude(rate, now);
}

bool StreamTuner::IsBetter(double rate) const {
  return phase_ == Phase::kBaseline || rate > best_rate_ * kWorthwhileGain;
}

void StreamTuner::Advance(double now) {
  if (active_ > 0) share_clock_ += (now - last_event_) / active_;
  last_event_ = now;
}

void StreamTuner::Conclude(double rate, double now) {
  const bool better = IsBetter(rate);
  if (better) {
    improved_ = phase_ != Phase::kBaseline;
    best_streams_ = streams_;
    best_rate_ = rate;
  }
  if (better && phase_ != Phase::kFewer && best_streams_ < kMaxStreams) {
    Try(Phase::kMore, std::min(kMaxStreams, best_streams_ * 2));
  } else if (best_streams_ > 1 && (phase_ == Phase::kFewer ? better : !improved_)) {
    // A disk that seeks between streams is about as slow with two as with eight, so go straight to one.
    Try(Phase::kFewer, best_streams_ <= 4 ? 1 : best_streams_ / 2);
  } else {
    Try(Phase::kSettled, best_streams_);
    settled_until_ = now + kSettledSeconds;
  }
}

void StreamTuner::Try(Phase phase, int streams) {
  phase_ = phase;
  streams_ = streams;
  ++trial_;
  trial_reads_ = 0;
  trial_bytes_ = trial_seconds_ = 0;
}

}  // namespace shardpack
