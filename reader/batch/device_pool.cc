#include "reader/batch/device_pool.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <tuple>
#include <utility>

#include "common/base/bytes.h"
#include "common/base/parallel.h"
#include "common/image/image.h"
#include "reader/batch/device_buffers.h"
#include "reader/batch/erase.h"

namespace shardpack {
namespace {

constexpr size_t kMaxCopies = 8;

// How a tensor lies in pinned memory, and on the device until the kernel has converted it. Images are packed
// RGB there, and are followed by what the kernel needs for erasing.
struct StagedTensor {
  explicit StagedTensor(const TensorSpec& spec)
      : conversion(spec.format.value_or(TensorFormat())),
        parts(spec.format ? spec.images() : 1),
        part_bytes(spec.format ? 3 * conversion.pixels : spec.bytes()) {
    conversion.erasures_per_image = spec.max_erasures;
    quantiles_at = CeilDiv<size_t>(parts * part_bytes + kImageSlack, 256) * 256;
    erasures_at = quantiles_at + (spec.max_erasures > 0 ? sizeof(float) * kNoiseLevels : 0);
    end = erasures_at + sizeof(Erasure) * spec.max_erasures * parts;
  }

  Conversion conversion;     // The identity for a tensor that holds no images.
  size_t parts, part_bytes;  // A part is an image, or all of any other tensor.
  size_t quantiles_at, erasures_at, end;
};

// What a pool and its tensors share.
struct Store {
  Store(std::shared_ptr<Device> on, size_t staging_bytes, size_t output_bytes)
      : device(std::move(on)), staging(*device, staging_bytes), outputs(*device, output_bytes) {}

  // A buffer that is still parked is never freed: nothing stands for its reads, and the capture may go on.
  ~Store() {
    for (DeviceOwned<OutputBuffer>& buffer : parked) std::ignore = buffer.release();
  }

  // Makes spares of the buffers that batches have dropped. One whose stream is capturing a graph is kept for
  // the next call. That is again on a thread of the trainer's, where no capture can begin unseen.
  void Recycle(DeviceOwned<OutputBuffer> dropped) {
    std::unique_lock lock(parked_mutex);
    std::vector<DeviceOwned<OutputBuffer>> earlier = std::exchange(parked, {});
    lock.unlock();
    for (DeviceOwned<OutputBuffer>& buffer : earlier) RecycleOne(std::move(buffer));
    if (dropped) RecycleOne(std::move(dropped));
  }

  void RecycleOne(DeviceOwned<OutputBuffer> buffer) {
    // Memory whose readers cannot be tracked is not reused.
    Guarded([&]() -> absl::Status {
      ASSIGN_OR_RETURN(const bool ended, buffer->EndReads());
      if (ended) {
        outputs.Return(std::move(buffer));
      } else {
        const std::lock_guard lock(parked_mutex);
        parked.push_back(std::move(buffer));
      }
      return absl::OkStatus();
    }).IgnoreError();
  }

  const std::shared_ptr<Device> device;
  DeviceOwned<WorkBuffer> landing;  // Where pixels wait for the kernel.
  Spares<StagingBuffer> staging;
  Spares<OutputBuffer> outputs;
  std::mutex parked_mutex;
  std::vector<DeviceOwned<OutputBuffer>> parked;
};

class PooledTensor final : public DeviceTensor {
 public:
  PooledTensor(const TensorSpec& spec, std::shared_ptr<Store> store)
      : staged_(spec), store_(std::move(store)), left_to_kernels_(staged_.parts) {}

  ~PooledTensor() override {
    store_->staging.Return(std::move(staging_));
    if (published_) {
      store_->Recycle(std::move(output_));
    } else {
      store_->outputs.Return(std::move(output_));
    }
  }

  absl::Status TakeBuffers(const TensorSpec& spec, const std::stop_token& stop) {
    RETURN_IF_ERROR(CheckFits(spec, staged_.end, store_->staging.bytes()));
    RETURN_IF_ERROR(CheckFits(spec, spec.bytes(), store_->outputs.bytes()));
    ASSIGN_OR_RETURN(staging_, store_->staging.Take());
    RETURN_IF_ERROR(staging_->AwaitCopy(stop));
    std::memcpy(staging_->data() + staged_.quantiles_at, NoiseQuantiles(),
                staged_.erasures_at - staged_.quantiles_at);
    ASSIGN_OR_RETURN(output_, store_->outputs.Take());
    return absl::OkStatus();
  }

  void* values() override { return staging_->data(); }
  uint8_t* Target(int image) override { return staging_->data() + image * staged_.part_bytes; }

  void Commit(int image, uint8_t* rgb, std::span<const Erasure> erasures) override {
    SetErasures(image, erasures);
    if (rgb != Target(image)) std::memcpy(Target(image), rgb, staged_.part_bytes);
  }

  void CommitPadded(int image, const RgbView& rgb) override {
    const uint32_t width = staged_.conversion.width, height = staged_.conversion.pixels / width;
    const uint32_t right = rgb.width, bottom = rgb.height;
    SetErasures(image, std::array<Erasure, kPaddingErasures>{
                           {{right, 0, width - right, bottom}, {0, bottom, width, height - bottom}}});
    for (int y = 0; y < rgb.height; ++y)
      std::memcpy(Target(image) + size_t{3} * width * y, rgb.row(y), size_t{3} * rgb.width);
  }

  void LeaveToKernels(int image, std::span<const Erasure> erasures) override {
    SetErasures(image, erasures);
    left_to_kernels_[image] = true;
  }

  absl::StatusOr<uint8_t*> BeginKernels() override {
    if (target_ == nullptr) RETURN_IF_ERROR(Guarded([&] { return Upload(); }));
    return target_;
  }

  absl::Status Publish() override {
    if (published_) return InvalidArgument("a tensor was published twice");
    RETURN_IF_ERROR(BeginKernels().status());
    RETURN_IF_ERROR(Guarded([&] { return Convert(); }));
    published_ = true;
    return absl::OkStatus();
  }

  absl::Status UseOn(void* stream) override {
    if (!published_) return InvalidArgument("a tensor was used before it was published");
    const std::lock_guard lock(readers_mutex_);
    return output_->BeginRead(stream);
  }

  void* data() override { return output_->data(); }

 private:
  void SetErasures(int image, std::span<const Erasure> erasures) {
    const size_t count = staged_.conversion.erasures_per_image;
    Erasure* own = reinterpret_cast<Erasure*>(staging_->data() + staged_.erasures_at) + image * count;
    std::fill(std::copy(erasures.begin(), erasures.end(), own), own + count, Erasure());
  }

  absl::Status Upload() {
    // After a failure it is freed, as a copy may be queued with no event to stand for it.
    DeviceOwned<StagingBuffer> staging = std::move(staging_);
    if (!staging) return InvalidArgument("a tensor was published after a failure");
    uint8_t* const target = staged_.conversion.IsIdentity() ? output_->data() : store_->landing->data();
    if (target == output_->data()) RETURN_IF_ERROR(output_->BeginWrite());
    const auto upload = [&](size_t begin, size_t end) {
      return begin < end ? store_->device->Upload(staging->data() + begin, target + begin, end - begin)
                         : absl::OkStatus();
    };
    // A stream holds only so many copies before they block, so short gaps are copied too. Kernels fill them
    // later.
    const size_t longest_gap = staged_.parts / kMaxCopies;
    size_t begin = 0, end = 0;
    for (size_t part = 0; part < staged_.parts; ++part) {
      if (left_to_kernels_[part]) continue;
      if (begin == end || part - end > longest_gap) {
        RETURN_IF_ERROR(upload(begin * staged_.part_bytes, end * staged_.part_bytes));
        begin = part;
      }
      end = part + 1;
    }
    RETURN_IF_ERROR(upload(begin * staged_.part_bytes, end * staged_.part_bytes));
    RETURN_IF_ERROR(upload(staged_.quantiles_at, staged_.end));
    RETURN_IF_ERROR(staging->EndCopy());
    // A batch that is held for long keeps no pinned memory.
    store_->staging.Return(std::move(staging));
    target_ = target;
    return absl::OkStatus();
  }

  absl::Status Convert() {
    if (Conversion conversion = staged_.conversion; !conversion.IsIdentity()) {
      conversion.noise_quantiles = reinterpret_cast<const float*>(target_ + staged_.quantiles_at);
      conversion.erasures = reinterpret_cast<const Erasure*>(target_ + staged_.erasures_at);
      const Grid grid = GridFor(staged_.parts, conversion.pixels, ConvertKernel::kPixelsPerBlock);
      RETURN_IF_ERROR(output_->BeginWrite());
      RETURN_IF_ERROR(store_->device->Launch(ConvertKernel{{}, grid, conversion, target_, output_->data()}));
    }
    return output_->EndWrite();
  }

  const StagedTensor staged_;
  const std::shared_ptr<Store> store_;
  std::vector<uint8_t> left_to_kernels_;  // Not of bool, as threads write to it at once.
  DeviceOwned<StagingBuffer> staging_;    // Null once uploaded.
  DeviceOwned<OutputBuffer> output_;
  uint8_t* target_ = nullptr;  // Where the upload went.
  bool published_ = false;
  std::mutex readers_mutex_;
};

class DevicePool final : public TensorPool {
 public:
  explicit DevicePool(std::shared_ptr<Store> store) : store_(std::move(store)) {}

  ~DevicePool() override {
    store_->staging.Close();
    store_->outputs.Close();
    store_->Recycle(nullptr);
  }

  absl::StatusOr<std::unique_ptr<TensorMemory>> Acquire(const TensorSpec& spec,
                                                        const std::stop_token& stop) override {
    auto tensor = std::make_unique<PooledTensor>(spec, store_);
    RETURN_IF_ERROR(tensor->TakeBuffers(spec, stop));
    return tensor;
  }

 private:
  const std::shared_ptr<Store> store_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TensorPool>> NewDevicePool(const TensorSpec& largest, int depth,
                                                          std::shared_ptr<Device> device) {
  const StagedTensor staged(largest);
  auto store = std::make_shared<Store>(std::move(device), staged.end, largest.bytes());
  if (!staged.conversion.IsIdentity()) {
    ASSIGN_OR_RETURN(store->landing, WorkBuffer::Create(*store->device, staged.end));
  }
  // The trainer takes a batch before it drops the last, and filling overlaps the last copy.
  RETURN_IF_ERROR(store->outputs.Stock(depth + 2));
  RETURN_IF_ERROR(store->staging.Stock(depth + 1));
  return std::make_unique<DevicePool>(std::move(store));
}

}  // namespace shardpack
