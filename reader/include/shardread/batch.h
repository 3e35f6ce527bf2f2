#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "shardread/dataset.h"
#include "shardread/tensor.h"

namespace shardread {

// The part of the source image that Recipe::Train resized.
struct Crop {
  int x = 0, y = 0, width = 0, height = 0;
  bool flipped = false;
};

// A damaged sample whose row holds another sample instead.
struct BadSample {
  int row = 0, source = 0;
  int64_t id = 0;
  std::string reason;
};

// One step's samples. Copies share the memory, which stays valid while any is held, even after the
// reader is gone. Holding batches never stalls the reader.
class SHARDREAD_API Batch {
 public:
  int64_t epoch() const;
  int64_t step() const;  // Within the epoch, from 0.

  int size() const;   // Rows. It can be 0 when ranks outnumber the samples that are left.
  int valid() const;  // The leading rows that are no padding: size(), except with Last::kPad.

  // One for each row, in host memory.
  const std::vector<int64_t>& ids() const;
  const std::vector<int64_t>& labels() const;  // -1 for a sample that has none.
  const std::vector<int>& sources() const;     // Positions in the reader's list of sources.

  // With Recipe::None. Throws kInvalidArgument otherwise.
  Sample sample(int row) const;

  // With any other recipe: contiguous RGB images, which the holder may change. Null otherwise.
  void* images() const;
  std::array<int64_t, 4> shape() const;  // In the order of layout().
  DType dtype() const;
  Layout layout() const;
  const std::vector<Crop>& crops() const;  // Empty unless the recipe is Recipe::Train.

  // With Device::kCuda, images() and device_labels() are on this GPU and ready for work that is
  // queued on Options::stream. Otherwise they are -1 and null.
  int cuda_device() const;
  const int64_t* device_labels() const;
  // Makes the batch safe to use on another cudaStream_t too. Never blocks; does nothing on the host.
  void UseOn(void* stream) const;

  // Empty unless Options::max_bad_samples allows some.
  const std::vector<BadSample>& bad_samples() const;

 private:
  friend Access;
  explicit Batch(std::shared_ptr<const void> state) : state_(std::move(state)) {}
  std::shared_ptr<const void> state_;
};

}  // namespace shardread
