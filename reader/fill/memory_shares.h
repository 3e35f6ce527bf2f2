// Divides a reader's memory limit among its stages. docs/reference/memory.md explains the shares.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>

namespace shardpack {

struct MemoryShares {
  // `window_bytes` is what the shuffle windows of all of the rank's partitions take together.
  static MemoryShares Divide(uint64_t limit, uint64_t batch_bytes, uint64_t window_bytes, int threads,
                             int batch_size);

  // Larger windows are read in parts, which leaves room for the start of the next.
  uint64_t most_window_bytes() const { return samples / 5 * 4; }
  uint64_t total() const { return batches + samples + reads + decoding + other; }

  int depth = 2;            // How many batches are prepared ahead.
  uint64_t batches = 0;     // Those, and the two that the trainer holds for a moment.
  uint64_t samples = 0;     // Fetched, and not yet in a batch.
  uint64_t read_ahead = 0;  // The part of `samples` that is fetched before a batch needs it.
  uint64_t reads = 0;       // Buffers of reads, in use or spare.
  uint64_t decoding = 0;    // Images that are being decoded, or else Python's workers.
  uint64_t other = 0;
};

// Lets only as many threads decode large images at once as their memory allows.
class DecodingRoom {
 public:
  DecodingRoom(uint64_t bytes, int threads) : own_bytes_(bytes / 4 / threads), shared_bytes_(bytes / 4 * 3) {}

  // A thread may take and keep this much without asking.
  uint64_t own_bytes() const { return own_bytes_; }

  // Waits until the bytes fit, or no other thread has any. False, with nothing taken, when stopped.
  bool Enter(uint64_t bytes, const std::stop_token& stop);
  void Leave(uint64_t bytes);

 private:
  const uint64_t own_bytes_, shared_bytes_;
  std::mutex mutex_;
  std::condition_variable_any left_;
  uint64_t taken_ = 0;
};

}  // namespace shardpack
