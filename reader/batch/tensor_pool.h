// The memory of batches' tensors, on the host or on a GPU.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/image/image.h"
#include "reader/batch/element_type.h"
#include "reader/kernels/tensor_format.h"
#include "reader/recipe/erasure.h"

namespace shardpack {

// What one tensor of one batch holds.
struct TensorSpec {
  // RGB images, which are filled as packed bytes and converted to `format` on their way to the trainer.
  // `counts` are the sizes that come before an image's own, such as rows and frames.
  static TensorSpec Images(std::string name, int view, std::vector<int64_t> counts,
                           const TensorFormat& format, int max_erasures = 0);

  bool operator==(const TensorSpec&) const = default;

  size_t bytes() const;
  size_t images() const { return bytes() / format->image_bytes(); }

  std::string name;
  int view = 0;  // Tells apart the tensors of one name.
  std::vector<int64_t> shape;
  ElementType type = ElementType::kUint8;
  std::optional<TensorFormat> format;  // Unset for values that reach the trainer as they are written.
  int max_erasures = 0;                // In one image.
};

// A GPU makes the padding of an image by erasing a strip on its right and one below it.
inline constexpr int kPaddingErasures = 2;

// One tensor's memory. It may outlive its pool, and be destroyed on any thread, at any stage.
class TensorMemory {
 public:
  virtual ~TensorMemory() = default;

  // Where to write the values of a tensor that holds no images. Threads may fill different parts at once.
  virtual void* values() = 0;

  // A place for an image's packed RGB that spares Commit a copy, or null if there is none.
  virtual uint8_t* Target(int image) = 0;
  // Takes packed RGB, at the target or elsewhere, and may change it there.
  virtual void Commit(int image, uint8_t* rgb, std::span<const Erasure> erasures) = 0;
  // Takes a smaller image, which is padded with zeros. The tensor must allow kPaddingErasures.
  virtual void CommitPadded(int image, const RgbView& rgb) = 0;

  // Call it once the tensor is filled. It starts the upload, and does not wait for it. Publish only one
  // tensor of a pool at a time.
  virtual absl::Status Publish() = 0;

  // After Publish. Work queued on `stream` from now on sees the whole tensor, and the memory is not
  // reused before the work queued there by the time of our destruction is done. Never blocks.
  virtual absl::Status UseOn(void* stream) = 0;

  // What the trainer reads.
  virtual void* data() = 0;
};

// Reuses the memory of one tensor from batch to batch.
class TensorPool {
 public:
  virtual ~TensorPool() = default;

  // The shape may differ from batch to batch, up to the size that the pool was made for. This waits at most a
  // moment for a tensor that someone still holds, and then allocates another.
  virtual absl::StatusOr<std::unique_ptr<TensorMemory>> Acquire(const TensorSpec& spec,
                                                                const std::stop_token& stop) = 0;

  // Frees spare memory, and keeps none until the next Acquire. A GPU's stays, as it might not be had again.
  virtual void Rest() {}
};

// `depth` is the number of batches that the reader prepares ahead of the one in use.
std::unique_ptr<TensorPool> NewHostPool(const TensorSpec& largest, int depth = 2);

// For the pools, whose buffers all have the size of the largest tensor.
absl::Status CheckFits(const TensorSpec& spec, size_t bytes, size_t buffer_bytes);

}  // namespace shardpack
