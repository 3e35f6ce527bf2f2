#include "reader/batch/device_pool.h"

#include <cstring>
#include <deque>
#include <mutex>
#include <utility>

#include "common/base/bytes.h"
#include "common/image/image.h"
#include "reader/batch/device_buffers.h"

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

// A buffer holds the images, and then the labels.
struct BufferLayout {
  static constexpr size_t kAlignment = 256;

  BufferLayout(size_t image_bytes, int batch_size)
      : image_bytes(image_bytes),
        labels_offset(CeilDiv(image_bytes * batch_size + kImageSlack, kAlignment) * kAlignment),
        bytes(labels_offset + sizeof(int64_t) * batch_size) {}

  size_t image_bytes, labels_offset, bytes;
};

// What a pool and its batches share.
struct Uploader {
  Uploader(const BatchPoolOptions& options, std::shared_ptr<Device> device)
      : device(std::move(device)),
        options(options),
        conversion(options.format),
        staging_layout(3 * options.format.pixels(), options.batch_size),
        output_layout(options.format.image_bytes(), options.batch_size) {}

  absl::Status Queue(StagingBuffer& from, OutputBuffer& to, size_t count) {
    const std::lock_guard lock(copy_stream_mutex);
    RETURN_IF_ERROR(to.BeginWrite());
    if (count > 0) {
      uint8_t* rgb = conversion.IsIdentity() ? to.data() : static_cast<uint8_t*>(landing.get());
      RETURN_IF_ERROR(device->Upload(from.data(), rgb, count * staging_layout.image_bytes));
      RETURN_IF_ERROR(device->Upload(from.data() + staging_layout.labels_offset,
                                     to.data() + output_layout.labels_offset, count * sizeof(int64_t)));
      RETURN_IF_ERROR(from.EndCopy());
      if (!conversion.IsIdentity()) {
        RETURN_IF_ERROR(device->Convert(conversion, rgb, to.data(), static_cast<int>(count)));
      }
    }
    return to.EndWrite();
  }

  const std::shared_ptr<Device> device;  // First, to outlive its resources.
  const BatchPoolOptions options;
  const Conversion conversion;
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
    }
    output_ = uploader_->outputs.Take(0);
    if (!output_) {
      ASSIGN_OR_RETURN(output_, OutputBuffer::Create(device, uploader_->output_layout.bytes));
    }
    return absl::OkStatus();
  }

  uint8_t* Target(int image, uint8_t* /*scratch*/) override {
    return staging_->data() + image * uploader_->staging_layout.image_bytes;
  }

  void Commit(int /*image*/, const uint8_t* /*target*/) override {}

  absl::Status Publish(std::span<const int64_t> labels) override {
    if (!staging_) return InvalidArgument("a batch was published twice");
    if (std::cmp_greater(labels.size(), uploader_->options.batch_size)) {
      return InvalidArgument("%d labels do not fit a batch of %d", labels.size(),
                             uploader_->options.batch_size);
    }
    if (!labels.empty()) {
      std::memcpy(staging_->data() + uploader_->staging_layout.labels_offset, labels.data(),
                  labels.size_bytes());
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

  int64_t* device_labels() override {
    return reinterpret_cast<int64_t*>(output_->data() + uploader_->output_layout.labels_offset);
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
  if (!uploader->conversion.IsIdentity()) {
    ASSIGN_OR_RETURN(uploader->landing,
                     uploader->device->AllocateDevice(uploader->staging_layout.labels_offset));
  }
  return std::make_unique<DevicePool>(std::move(uploader));
}

}  // namespace shardpack
