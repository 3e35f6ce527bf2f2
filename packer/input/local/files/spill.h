#pragma once

#include <deque>
#include <future>
#include <mutex>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "packer/input/option_spelling.h"

namespace shardpack {

// Shuffles on disk the data that can be read only in sequence, such as an archive's members. Each bucket is a
// file for one range of the shuffled order. It is small enough for the page cache, so the disk sees large
// writes and one sequential read of each bucket. Data put in under a wrong order is only slower to read.
class Spill {
 public:
  // Splits are packed one after another, so each has its own group of buckets.
  static constexpr int kGroups = 6;
  // What to expect of a stream, whose size is not known.
  static constexpr uint64_t kStreamBytesGuess = uint64_t{64} << 30;

  struct Plan {
    std::string folder;
    uint64_t first_order = 0, last_order = UINT64_MAX;
    uint64_t expected_bytes = 0;
    OptionSpelling spell;
    int generation = 0;  // Keeps apart the files of two spills.
  };

  // For the part of `all_bytes` that falls into this range of the order.
  static Plan PlanFor(std::string folder, uint64_t first_order, uint64_t last_order, uint64_t all_bytes);

  explicit Spill(Plan plan);
  Spill(const Spill&) = delete;
  Spill& operator=(const Spill&) = delete;

  const Plan& plan() const { return plan_; }
  bool Covers(uint64_t order) const { return order >= plan_.first_order && order <= plan_.last_order; }

  // Makes the folder, and fails if its disk lacks room for `bytes`.
  absl::Status Prepare(uint64_t bytes) const;
  // Returns the position at which Read finds the bytes after a Flush. Positions sort by bucket and offset,
  // and successive calls with the same group and order store their bytes end to end.
  absl::StatusOr<uint64_t> Put(int group, uint64_t order, std::string_view bytes);
  absl::Status Flush();
  // Deletes the buckets that come before the one of `position`.
  void DropBefore(uint64_t position);

  // Counts one more use of a position's bucket, and one fewer. The last Release deletes the bucket.
  void Hold(uint64_t position);
  void Release(uint64_t position);

  bool IsInPlace(uint64_t position, uint64_t order) const;
  // These two are safe on many threads. Warm brings a position's whole bucket into the page cache.
  void Warm(uint64_t position) const;
  absl::Status Read(uint64_t position, char* out, size_t size) const;

 private:
  struct Bucket {
    std::string pending;
    uint64_t written = 0, uses = 0;
    mutable std::once_flag warmed;
  };

  size_t BucketInGroup(uint64_t order) const;
  std::string PathOf(size_t bucket) const;
  std::string Elsewhere() const { return " (" + plan_.spell("scratch", "DIR") + " spills elsewhere)"; }
  absl::Status StartWrite(size_t bucket);  // Of what is pending.
  absl::Status AwaitWrites(size_t most_left);
  absl::Status Write(size_t bucket, uint64_t offset, std::string_view bytes) const;

  const Plan plan_;
  const size_t per_group_;
  std::deque<Bucket> buckets_;
  uint64_t pending_bytes_ = 0;
  size_t dropped_ = 0;
  std::deque<std::future<absl::Status>> writes_;  // Last, so that they end before the rest is destroyed.
};

}  // namespace shardpack
