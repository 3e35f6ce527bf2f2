#include "reader/fill/memory_shares.h"

#include <algorithm>

#include "common/base/bytes.h"
#include "common/base/units.h"

namespace shardpack {

MemoryShares MemoryShares::Divide(uint64_t limit, uint64_t batch_bytes, uint64_t window_bytes, int threads,
                                  int batch_size) {
  constexpr uint64_t kQueuedBatchBytes = 160 * kMiB, kMostReadBytes = 192 * kMiB;
  constexpr uint64_t kOtherBytes = 64 * kMiB, kLeastRestBytes = 32 * kMiB;
  batch_bytes = std::max<uint64_t>(1, batch_bytes);

  MemoryShares shares{.other = kOtherBytes};
  const uint64_t queued_bytes = std::min(kQueuedBatchBytes, limit / 20);
  shares.depth = static_cast<int>(std::clamp<uint64_t>(queued_bytes / batch_bytes, 2, 8));
  // While the oldest batch waits for its last image, every thread needs a row in the others, and one to
  // follow.
  shares.depth = std::max(shares.depth, 1 + CeilDiv(2 * threads, batch_size));
  while (shares.depth > 1 && (shares.depth + 2) * batch_bytes > limit / 2) --shares.depth;
  shares.batches = (shares.depth + 2) * batch_bytes;

  const uint64_t rest = std::max(kLeastRestBytes, limit - std::min(limit, shares.batches + shares.other));
  // A window drains sample by sample as the next one fills, so little more than one is ever held.
  const uint64_t ahead = window_bytes + std::max(96 * kMiB, threads * 6 * kMiB);
  const uint64_t wanted = std::max(ahead, window_bytes / 4 * 5);
  shares.samples = std::clamp(wanted, rest / 10 * 3, rest / 10 * 6);
  shares.read_ahead = std::min(ahead, shares.samples);
  shares.reads = std::min(kMostReadBytes, rest / 5);
  shares.decoding = rest - shares.samples - shares.reads;
  return shares;
}

bool DecodingRoom::Enter(uint64_t bytes, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  left_.wait(lock, stop, [&] { return taken_ == 0 || taken_ + bytes <= shared_bytes_; });
  if (stop.stop_requested()) return false;
  taken_ += bytes;
  return true;
}

void DecodingRoom::Leave(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  taken_ -= bytes;
  left_.notify_all();
}

}  // namespace shardpack
