#include "reader/batch/device_pool.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "common/base/bytes.h"
#include "common/base/parallel.h"
#include "common/image/image.h"
#include "reader/batch/device_buffers.h"
#include "reader/batch/erase.h"

namespace shardpack {
namespace {

// Buffers that no batch holds. The oldest leaves first, as its queued work is the likeliest to be done.
// Buffers are never destroyed under the lock, since that waits for the device.
template <typename Buffer>
class Spares {
 public:
  // Null asks the caller to make a buffer: there is no spare, or fewer than `wanted` have been made.
  std::unique_ptr<Buffer> Take(size_t wanted) {
    const std::lock_guard lock(mutex_);
    if (buffers_.empty() || made_ < wanted) {
      buffers_.reserve(++made_);  // Return runs in destructors, so it must not allocate.
      return nullptr;
    }
    std::unique_ptr<Buffer> buffer = std::move(buffers_.front());
    buffers_.erase(buffers_.begin());
    return buffer;
  }

  void Return(std::unique_ptr<Buffer> buffer) {
    const std::lock_guard lock(mutex_);
    if (!closed_) buffers_.push_back(std::move(buffer));
  }

  // Frees the spares, and from now on whatever is returned.
  void Close() {
    std::vector<std::unique_ptr<Buffer>> doomed;
    const std::lock_guard lock(mutex_);
    closed_ = true;
    doomed.swap(buffers_);
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  size_t made_ = 0;
  bool closed_ = false;
};

// How a tensor lies in pinned memory, and on the device until the kernel has converted it. Images are packed
// RGB there, and are followed by what the kernel needs for erasing.
struct StagedTensor {
  explicit StagedTensor(const TensorSpec& spec)
      : conversion(spec.format.value_or(TensorFormat())),
        images(spec.format ? spec.images() : 0),
        image_bytes(3 * conversion.pixels),
        content_bytes(spec.format ? images * image_bytes : spec.bytes()) {
    // Whole levels are erased on the host, because they may go through no kernel.
    conversion.erasures_per_image = conversion.HoldsLevels() ? 0 : spec.max_erasures;
    quantiles_at = CeilDiv<size_t>(content_bytes + kImageSlack, 256) * 256;
    erasures_at = quantiles_at + (conversion.erasures_per_image > 0 ? sizeof(float) * kNoiseLevels : 0);
    end = erasures_at + sizeof(Erasure) * conversion.erasures_per_image * images;
  }

  Conversion conversion;  // The identity for a tensor that holds no images.
  size_t images, image_bytes, content_bytes;
  size_t quantiles_at, erasures_at, end;
};

// What a pool and its tensors share.
struct Uploader {
  absl::Status Queue(const StagedTensor& staged, StagingBuffer& from, OutputBuffer& to) {
    const std::lock_guard lock(landing_mutex);
    RETURN_IF_ERROR(to.BeginWrite());
    if (staged.content_bytes > 0) {
      Conversion conversion = staged.conversion;
      uint8_t* target = conversion.IsIdentity() ? to.data() : static_cast<uint8_t*>(landing.get());
      const size_t bytes = conversion.erasures_per_image > 0 ? staged.end : staged.content_bytes;
      RETURN_IF_ERROR(device->Upload(from.data(), target, bytes));
      RETURN_IF_ERROR(from.EndCopy());
      if (!conversion.IsIdentity()) {
        conversion.noise_quantiles = reinterpret_cast<const float*>(target + staged.quantiles_at);
        conversion.erasures = reinterpret_cast<const Erasure*>(target + staged.erasures_at);
        RETURN_IF_ERROR(device->Convert(conversion, target, to.data(), static_cast<int>(staged.images)));
      }
    }
    return to.EndWrite();
  }

  std::shared_ptr<Device> device;  // First, to outlive its resources.
  size_t staging_bytes = 0, output_bytes = 0;
  int depth = 0;

  // Where pixels wait for the kernel. One is enough, as the mutex keeps each tensor's copy and kernel
  // together. It is freed last, when every output buffer has waited for its kernel.
  DeviceResource landing;
  std::mutex landing_mutex;

  Spares<StagingBuffer> staging;
  Spares<OutputBuffer> outputs;
};

class DeviceTensor final : public TensorMemory {
 public:
  DeviceTensor(const TensorSpec& spec, std::shared_ptr<Uploader> uploader)
      : staged_(spec), uploader_(std::move(uploader)) {}

  ~DeviceTensor() override {
    if (staging_) uploader_->staging.Return(std::move(staging_));
    // Memory whose readers cannot be tracked is not reused.
    if (output_ && output_->EndReads().ok()) uploader_->outputs.Return(std::move(output_));
  }

  absl::Status TakeBuffers(const TensorSpec& spec) {
    RETURN_IF_ERROR(CheckFits(spec, staged_.end, uploader_->staging_bytes));
    RETURN_IF_ERROR(CheckFits(spec, spec.bytes(), uploader_->output_bytes));
    Device& device = *uploader_->device;
    // One more than the batches being filled, so that filling overlaps the last copy.
    staging_ = uploader_->staging.Take(uploader_->depth + 1);
    if (staging_) {
      RETURN_IF_ERROR(staging_->AwaitCopy());
    } else {
      ASSIGN_OR_RETURN(staging_, StagingBuffer::Create(device, uploader_->staging_bytes));
    }
    std::memcpy(staging_->data() + staged_.quantiles_at, NoiseQuantiles(),
                staged_.erasures_at - staged_.quantiles_at);
    output_ = uploader_->outputs.Take(0);
    if (!output_) {
      ASSIGN_OR_RETURN(output_, OutputBuffer::Create(device, uploader_->output_bytes));
    }
    return absl::OkStatus();
  }

  void* values() override { return staging_->data(); }
  uint8_t* Target(int image) override { return staging_->data() + image * staged_.image_bytes; }

  void Commit(int image, uint8_t* rgb, std::span<const Erasure> erasures) override {
    if (staged_.conversion.HoldsLevels()) {
      EraseLevels(staged_.conversion, erasures, rgb);
    } else {
      const size_t count = staged_.conversion.erasures_per_image;
      Erasure* own = reinterpret_cast<Erasure*>(staging_->data() + staged_.erasures_at) + image * count;
      std::fill(std::copy(erasures.begin(), erasures.end(), own), own + count, Erasure());
    }
    if (rgb != Target(image)) std::memcpy(Target(image), rgb, staged_.image_bytes);
  }

  absl::Status Publish() override {
    if (!staging_) return InvalidArgument("a tensor was published twice");
    if (absl::Status status = Guarded([&] { return uploader_->Queue(staged_, *staging_, *output_); });
        !status.ok()) {
      // Some work may be queued with no event to stand for it.
      uploader_->device->DrainCopyStream().IgnoreError();
      return status;
    }
    // A batch that is held for long keeps no pinned memory.
    uploader_->staging.Return(std::move(staging_));
    return absl::OkStatus();
  }

  absl::Status UseOn(void* stream) override {
    if (staging_) return InvalidArgument("a tensor was used before it was published");
    const std::lock_guard lock(readers_mutex_);
    return output_->BeginRead(stream);
  }

  void* data() override { return output_->data(); }

 private:
  const StagedTensor staged_;
  const std::shared_ptr<Uploader> uploader_;
  std::unique_ptr<StagingBuffer> staging_;  // Null once published.
  std::unique_ptr<OutputBuffer> output_;
  std::mutex readers_mutex_;
};

class DevicePool final : public TensorPool {
 public:
  explicit DevicePool(std::shared_ptr<Uploader> uploader) : uploader_(std::move(uploader)) {}

  ~DevicePool() override {
    uploader_->staging.Close();
    uploader_->outputs.Close();
  }

  absl::StatusOr<std::unique_ptr<TensorMemory>> Acquire(const TensorSpec& spec) override {
    auto tensor = std::make_unique<DeviceTensor>(spec, uploader_);
    RETURN_IF_ERROR(tensor->TakeBuffers(spec));
    return tensor;
  }

 private:
  const std::shared_ptr<Uploader> uploader_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TensorPool>> NewDevicePool(const TensorSpec& largest, int depth,
                                                          std::shared_ptr<Device> device) {
  const StagedTensor staged(largest);
  std::shared_ptr<Uploader> uploader(new Uploader{std::move(device), staged.end, largest.bytes(), depth});
  if (!staged.conversion.IsIdentity()) {
    ASSIGN_OR_RETURN(uploader->landing, uploader->device->AllocateDevice(staged.end));
  }
  return std::make_unique<DevicePool>(std::move(uploader));
}

}  // namespace shardpack
