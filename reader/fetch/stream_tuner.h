#pragma once

#include <cstdint>

#include "common/storage/storage.h"

namespace shardpack {

// Finds how many reads to run at once, and how large, by trying more or fewer and keeping what is faster.
// It only does arithmetic: the caller gives it the times, and the locking.
class StreamTuner {
 public:
  static constexpr int kMaxStreams = 64;

  // `bytes_in_flight` limits all reads that are under way or waiting to be unpacked.
  explicit StreamTuner(ReadShape initial, uint64_t bytes_in_flight = uint64_t{128} << 20)
      : initial_(initial),
        bytes_in_flight_(bytes_in_flight),
        streams_(initial.streams),
        best_streams_(streams_) {}

  uint64_t bytes_in_flight() const { return bytes_in_flight_; }
  int streams() const { return streams_; }
  uint64_t request_bytes() const;
  double best_rate() const { return best_rate_; }  // In bytes a second, or 0 until a trial has ended.

  struct Ticket {
    uint64_t trial = 0;
    double share_clock = 0;
    bool found_all_busy = false;
  };
  Ticket Begin(double now);
  // `backlog` says whether other reads are waiting for a stream. Without one, speed proves nothing.
  void End(const Ticket& ticket, double now, uint64_t bytes, bool backlog);

 private:
  enum class Phase { kBaseline, kMore, kFewer, kSettled };

  void Advance(double now);
  bool IsBetter(double rate) const;
  void Conclude(double rate, double now);
  void Try(Phase phase, int streams);

  const ReadShape initial_;
  const uint64_t bytes_in_flight_;
  int streams_, best_streams_;
  double best_rate_ = 0;
  Phase phase_ = Phase::kBaseline;
  bool improved_ = false;
  double settled_until_ = 0;

  // Runs at 1/n of real time while n reads are under way, so a read's span on it is its share of the time.
  double share_clock_ = 0, last_event_ = 0;
  int active_ = 0;

  uint64_t trial_ = 0;
  int trial_reads_ = 0;
  double trial_bytes_ = 0, trial_seconds_ = 0;
};

}  // namespace shardpack
