#include "reader/batch/device_pool.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>
#include <utility>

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
      ++made_;
      return nullptr;
    }
    std::unique_ptr<Buffer> buffer = std::move(buffers_.front());
    buffers_.pop_front();
    return buffer;
  }

  void Return(std::unique_ptr<Buffer> buffer) {
    const std::lock_guard lock(mutex_);
    if (!closed_) buffers_.push_back(std::move(buffer));
  }

  // Frees the spares, and from now on whatever is returned.
  void Close() {
    std::deque<std::unique_ptr<Buffer>> doomed;
    const std::lock_guard lock(mutex_);
    closed_ = true;
    doomed.swap(buffers_);
  }

 private:
  std::mutex mutex_;
  std::deque<std::unique_ptr<Buffer>> buffers_;
  size_t made_ = 0;
  bool closed_ = false;
};

// A buffer holds the images, the labels and the extra bytes. One that pixels wait in ends with what the
// kernel needs for erasing.
struct BufferLayout {
  BufferLayout(const BatchPoolOptions& options, size_t image_bytes, int erasures)
      : image_bytes(image_bytes),
        labels(NextPart(image_bytes * options.images() + kImageSlack)),
        extra(NextPart(labels + sizeof(int64_t) * options.batch_size)),
        quantiles(NextPart(extra + options.extra_row_bytes * options.batch_size)),
        erasures(quantiles + (erasures > 0 ? sizeof(float) * kNoiseLevels : 0)),
        bytes(this->erasures + sizeof(Erasure) * erasures * options.images()) {}

  size_t image_bytes;
  size_t labels, extra, quantiles, erasures, bytes;  // Where each part starts, and the end.
};

// Levels are erased on the host, as they may go through no kernel.
int KernelErasures(const BatchPoolOptions& options) {
  return Conversion(options.format).HoldsLevels() ? 0 : options.erasures;
}

// What a pool and its batches share.
struct Uploader {
  Uploader(const BatchPoolOptions& options, std::shared_ptr<Device> device)
      : device(std::move(device)),
        options(options),
        conversion(options.format),
        staging_layout(options, 3 * options.format.pixels(), KernelErasures(options)),
        output_layout(options, options.format.image_bytes(), 0) {}

  absl::Status AllocateLanding() {
    ASSIGN_OR_RETURN(landing, device->AllocateDevice(staging_layout.bytes));
    const auto* start = static_cast<const uint8_t*>(landing.get());
    conversion.erasures_per_image = KernelErasures(options);
    conversion.erasures = reinterpret_cast<const Erasure*>(start + staging_layout.erasures);
    conversion.noise_quantiles = reinterpret_cast<const float*>(start + staging_layout.quantiles);
    return absl::OkStatus();
  }

  absl::Status Queue(StagingBuffer& from, OutputBuffer& to, size_t count) {
    const std::lock_guard lock(copy_stream_mutex);
    RETURN_IF_ERROR(to.BeginWrite());
    if (count > 0) {
      uint8_t* rgb = conversion.IsIdentity() ? to.data() : static_cast<uint8_t*>(landing.get());
      const size_t images = count * options.frames;
      const auto upload = [&](size_t start, uint8_t* target, size_t bytes) {
        return bytes > 0 ? device->Upload(from.data() + start, target, bytes) : absl::OkStatus();
      };
      RETURN_IF_ERROR(upload(0, rgb, images * staging_layout.image_bytes));
      RETURN_IF_ERROR(
          upload(staging_layout.labels, to.data() + output_layout.labels, count * sizeof(int64_t)));
      RETURN_IF_ERROR(
          upload(staging_layout.extra, to.data() + output_layout.extra, count * options.extra_row_bytes));
      RETURN_IF_ERROR(upload(staging_layout.quantiles, rgb + staging_layout.quantiles,
                             staging_layout.bytes - staging_layout.quantiles));
      RETURN_IF_ERROR(from.EndCopy());
      if (!conversion.IsIdentity()) {
        RETURN_IF_ERROR(device->Convert(conversion, rgb, to.data(), static_cast<int>(images)));
      }
    }
    return to.EndWrite();
  }

  const std::shared_ptr<Device> device;  // First, to outlive its resources.
  const BatchPoolOptions options;
  Conversion conversion;
  const BufferLayout staging_layout, output_layout;

  // Where pixels wait for the kernel. One is enough, as the mutex keeps each batch's copy and kernel
  // together. It is freed last, when every output buffer has waited for its kernel.
  DeviceResource landing;
  std::mutex copy_stream_mutex;

  Spares<StagingBuffer> staging;
  Spares<OutputBuffer> outputs;
};

class DeviceBatch final : public BatchMemory {
 public:
  explicit DeviceBatch(std::shared_ptr<Uploader> uploader) : uploader_(std::move(uploader)) {}

  ~DeviceBatch() override {
    if (staging_) uploader_->staging.Return(std::move(staging_));
    // Memory whose readers cannot be tracked is not reused.
    if (output_ && output_->EndReads().ok()) uploader_->outputs.Return(std::move(output_));
  }

  absl::Status TakeBuffers() {
    Device& device = *uploader_->device;
    // One more than the batches being filled, so that filling overlaps the last copy.
    staging_ = uploader_->staging.Take(uploader_->options.depth + 1);
    if (staging_) {
      RETURN_IF_ERROR(staging_->AwaitCopy());
    } else {
      ASSIGN_OR_RETURN(staging_, StagingBuffer::Create(device, uploader_->staging_layout.bytes));
      const BufferLayout& layout = uploader_->staging_layout;
      std::memcpy(staging_->data() + layout.quantiles, NoiseQuantiles(), layout.erasures - layout.quantiles);
    }
    output_ = uploader_->outputs.Take(0);
    if (!output_) {
      ASSIGN_OR_RETURN(output_, OutputBuffer::Create(device, uploader_->output_layout.bytes));
    }
    return absl::OkStatus();
  }

  uint8_t* Target(int image) override {
    return staging_->data() + image * uploader_->staging_layout.image_bytes;
  }

  void Commit(int image, uint8_t* rgb, std::span<const Erasure> erasures) override {
    const BufferLayout& layout = uploader_->staging_layout;
    const Conversion& conversion = uploader_->conversion;
    if (conversion.HoldsLevels()) {
      EraseLevels(conversion, erasures, rgb);
    } else {
      const size_t count = conversion.erasures_per_image;
      Erasure* own = reinterpret_cast<Erasure*>(staging_->data() + layout.erasures) + image * count;
      std::fill(std::copy(erasures.begin(), erasures.end(), own), own + count, Erasure());
    }
    if (rgb != Target(image)) std::memcpy(Target(image), rgb, layout.image_bytes);
  }

  uint8_t* ExtraTarget() override { return staging_->data() + uploader_->staging_layout.extra; }

  absl::Status Publish(std::span<const int64_t> labels) override {
    if (!staging_) return InvalidArgument("a batch was published twice");
    if (std::cmp_greater(labels.size(), uploader_->options.batch_size)) {
      return InvalidArgument("%d labels do not fit a batch of %d", labels.size(),
                             uploader_->options.batch_size);
    }
    if (!labels.empty()) {
      std::memcpy(staging_->data() + uploader_->staging_layout.labels, labels.data(), labels.size_bytes());
    }
    if (absl::Status status = uploader_->Queue(*staging_, *output_, labels.size()); !status.ok()) {
      // Some work may be queued with no event to stand for it.
      uploader_->device->DrainCopyStream().IgnoreError();
      return status;
    }
    // A batch that is held for long keeps no pinned memory.
    uploader_->staging.Return(std::move(staging_));
    return absl::OkStatus();
  }

  absl::Status UseOn(void* stream) override {
    if (staging_) return InvalidArgument("a batch was used before it was published");
    const std::lock_guard lock(readers_mutex_);
    return output_->BeginRead(stream);
  }

  void* images() override { return output_->data(); }
  void* extra() override { return output_->data() + uploader_->output_layout.extra; }

  int64_t* device_labels() override {
    return reinterpret_cast<int64_t*>(output_->data() + uploader_->output_layout.labels);
  }

 private:
  const std::shared_ptr<Uploader> uploader_;
  std::unique_ptr<StagingBuffer> staging_;  // Null once published.
  std::unique_ptr<OutputBuffer> output_;
  std::mutex readers_mutex_;
};

class DevicePool final : public BatchPool {
 public:
  explicit DevicePool(std::shared_ptr<Uploader> uploader) : uploader_(std::move(uploader)) {}

  ~DevicePool() override {
    uploader_->staging.Close();
    uploader_->outputs.Close();
  }

  absl::StatusOr<std::unique_ptr<BatchMemory>> Acquire() override {
    auto batch = std::make_unique<DeviceBatch>(uploader_);
    RETURN_IF_ERROR(batch->TakeBuffers());
    return batch;
  }

 private:
  const std::shared_ptr<Uploader> uploader_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BatchPool>> NewDevicePool(const BatchPoolOptions& options,
                                                         std::shared_ptr<Device> device) {
  auto uploader = std::make_shared<Uploader>(options, std::move(device));
  if (!uploader->conversion.IsIdentity()) RETURN_IF_ERROR(uploader->AllocateLanding());
  return std::make_unique<DevicePool>(std::move(uploader));
}

}  // namespace shardpack
