// The memory of decoded batches, on the host or on a GPU.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "common/base/status.h"
#include "reader/batch/tensor_format.h"
#include "reader/recipe/erasure.h"

namespace shardpack {

// One batch's memory. It may outlive its pool, and be destroyed on any thread, at any stage.
class BatchMemory {
 public:
  virtual ~BatchMemory() = default;

  // Filling. Threads may fill different images at once. Frame f of row r is image r * frames + f.
  // Where packed RGB spares Commit a copy; null if nowhere.
  virtual uint8_t* Target(int image) = 0;
  // Takes packed RGB, at the target or elsewhere, and may change it there.
  virtual void Commit(int image, uint8_t* rgb, std::span<const Erasure> erasures) = 0;
  virtual uint8_t* ExtraTarget() = 0;  // Where to write the rows' extra bytes.

  // Once the first labels.size() rows, possibly none, are filled. Starts the upload; does not wait for it.
  virtual absl::Status Publish(std::span<const int64_t> labels) = 0;

  // After Publish. Work queued on `stream` from now on sees the whole batch, and the memory is not
  // reused before the work queued there by the time of our destruction is done. Never blocks.
  virtual absl::Status UseOn(void* stream) = 0;

  virtual void* images() = 0;
  virtual void* extra() = 0;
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
  int depth = 2;               // Batches that the reader prepares ahead of the one in use.
  int frames = 1;              // Images in a row.
  int erasures = 0;            // The most in one image.
  size_t extra_row_bytes = 0;  // Handed over as they are.

  size_t images() const { return static_cast<size_t>(batch_size) * frames; }
};

// Where the next part of a buffer starts, after one that ends at `end`.
inline size_t NextPart(size_t end) { return (end + 255) / 256 * 256; }

std::unique_ptr<BatchPool> NewHostPool(const BatchPoolOptions& options);

}  // namespace shardpack
