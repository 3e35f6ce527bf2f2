// The memory of decoded batches, on the host or on a GPU.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "common/base/status.h"
#include "reader/batch/tensor_format.h"

namespace shardpack {

// One batch's memory. It may outlive its pool, and be destroyed on any thread, at any stage.
class BatchMemory {
 public:
  virtual ~BatchMemory() = default;

  // Filling. Threads may fill different images at once, each by Target and then Commit.
  // Where to write the image's packed RGB rows: in the batch itself, or else in `scratch`, which
  // holds one such image and kImageSlack bytes more.
  virtual uint8_t* Target(int image, uint8_t* scratch) = 0;
  virtual void Commit(int image, const uint8_t* target) = 0;

  // Once the first labels.size() images, possibly none, are filled. Starts the upload; does not wait for it.
  virtual absl::Status Publish(std::span<const int64_t> labels) = 0;

  // After Publish. Work queued on `stream` from now on sees the whole batch, and the memory is not
  // reused before the work queued there by the time of our destruction is done. Never blocks.
  virtual absl::Status UseOn(void* stream) = 0;

  virtual void* images() = 0;
  virtual int64_t* device_labels() = 0;  // Null on the host.
};

class BatchPool {
 public:
  virtual ~BatchPool() = default;

  // Never waits for a batch that someone still holds: it allocates another.
  virtual absl::StatusOr<std::unique_ptr<BatchMemory>> Acquire() = 0;
};

struct BatchPoolOptions {
  TensorFormat format;
  int batch_size = 0;
  int depth = 2;  // Batches that the reader prepares ahead of the one in use.
};

std::unique_ptr<BatchPool> NewHostPool(const BatchPoolOptions& options);

}  // namespace shardpack
