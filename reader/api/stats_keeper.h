#pragma once

#include <mutex>
#include <optional>

#include "reader/fetch/meters.h"
#include "reader/setup/setup.h"
#include "shardread/stats.h"

namespace shardpack {

// Times the trainer, combines that with the stages' meters into Stats, and warns of long waits.
class StatsKeeper {
 public:
  explicit StatsKeeper(const ReaderSetup& setup) : setup_(setup) {}

  Meters& meters() { return meters_; }
  shardread::Stats Snapshot() const;  // From any thread.

  // Each of these accounts for the time since any of them was last called. Resume discards that time.
  void Resume();
  void BookTraining();
  void BookWaiting(bool starting);

  void CountBatch(int samples, int bad_samples);

 private:
  double Lap();  // Needs the lock.
  void WarnIfStarved();

  const ReaderSetup& setup_;
  Meters meters_;
  mutable std::mutex mutex_;
  shardread::Stats trainer_;
  double mark_ = 0;
  shardread::Stats at_last_look_;
  std::optional<shardread::Stage> warned_of_;
};

}  // namespace shardpack
