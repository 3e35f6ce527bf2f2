#include "reader/gpu/gpu_decoder.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "common/base/bytes.h"
#include "common/base/units.h"
#include "reader/batch/device_buffers.h"
#include "reader/batch/device_pool.h"
#include "reader/gpu/task_writer.h"

namespace shardpack {
namespace {

size_t Aligned(size_t bytes) { return CeilDiv(bytes, kTaskAlignment) * kTaskAlignment; }

// Writes the addresses of scratch memory from `start` on, and returns how much that takes.
size_t PlaceScratch(JpegTask& jpeg, std::span<ResizeTask> views, const uint8_t* start) {
  size_t used = 0;
  // In integers, since the memory may turn out not to reach that far.
  AssignScratch(jpeg, views, [&](size_t bytes) {
    return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(start) +
                                   std::exchange(used, used + Aligned(bytes)));
  });
  return used;
}

struct GpuDecoder final : DeviceDecoder {
  GpuDecoder(std::shared_ptr<Device> on, DecoderMemory sizes)
      : device(std::move(on)), memory(sizes), staging(*device, sizes.upload_bytes) {}

  absl::StatusOr<std::unique_ptr<DeviceWork>> Start(std::span<const NamedTensor> tensors,
                                                    const std::stop_token& stop) override;

  const std::shared_ptr<Device> device;
  const DecoderMemory memory;
  Spares<StagingBuffer> staging;
  DeviceOwned<WorkBuffer> uploaded, scratch;
};

// One copy uploads it: a JpegTask for each image, a ResizeTask for each view of each, and what they point to.
class BatchUpload final : public DeviceWork {
 public:
  explicit BatchUpload(GpuDecoder& decoder) : decoder_(decoder) {}
  ~BatchUpload() override { decoder_.staging.Return(std::move(staging_)); }

  absl::Status Start(std::span<const NamedTensor> tensors, const std::stop_token& stop) {
    size_t images = 0;
    for (const NamedTensor& tensor : tensors) {
      if (!tensor.format) continue;
      images = tensor.images();
      views_.push_back({static_cast<DeviceTensor*>(tensor.memory.get()), 3 * tensor.format->pixels()});
    }
    ASSIGN_OR_RETURN(staging_, decoder_.staging.Take());
    RETURN_IF_ERROR(staging_->AwaitCopy(stop));
    jpegs_ = ReserveTasks<JpegTask>(images);
    resizes_ = ReserveTasks<ResizeTask>(images * views_.size());
    if (resizes_.empty()) jpegs_ = {};
    return absl::OkStatus();
  }

  bool Take(const ImageJob& job) override {
    if (jpegs_.empty()) return false;
    JpegTask& jpeg = jpegs_[job.image];
    const std::span<ResizeTask> views = ViewsOf(job.image, 1);
    if (!WriteTasks(
            job, [this](size_t bytes) { return Reserve(bytes); }, jpeg, views) ||
        PlaceScratch(jpeg, views, nullptr) > decoder_.memory.scratch_bytes) {
      jpeg = {};
      std::ranges::fill(views, ResizeTask{});
      return false;
    }
    for (size_t view = 0; view < views_.size(); ++view)
      views_[view].tensor->LeaveToKernels(job.image, job.views[view].erasures);
    return true;
  }

  absl::Status Launch() override {
    for (size_t view = 0; view < views_.size(); ++view) {
      ASSIGN_OR_RETURN(uint8_t* const rgb, views_[view].tensor->BeginKernels());
      for (size_t image = 0; image < jpegs_.size(); ++image)
        ViewsOf(image, 1)[view].rgb = rgb + image * views_[view].image_bytes;
    }
    const std::vector<AnyKernel> kernels = PlanKernels();
    // After a failure it is freed, as a copy may be queued with no event to stand for it.
    DeviceOwned<StagingBuffer> staging = std::move(staging_);
    RETURN_IF_ERROR(decoder_.device->Upload(staging->data(), decoder_.uploaded->data(), used_));
    RETURN_IF_ERROR(staging->EndCopy());
    decoder_.staging.Return(std::move(staging));
    for (const AnyKernel& kernel : kernels) RETURN_IF_ERROR(decoder_.device->Launch(kernel));
    return absl::OkStatus();
  }

 private:
  struct View {
    DeviceTensor* tensor;
    size_t image_bytes;
  };

  UploadSpace Reserve(size_t bytes) {
    size_t start = used_;
    do {
      if (Aligned(bytes) > decoder_.memory.upload_bytes - start) return {};
    } while (!used_.compare_exchange_weak(start, start + Aligned(bytes)));
    return {staging_->data() + start, decoder_.uploaded->data() + start};
  }

  template <typename Task>
  std::span<Task> ReserveTasks(size_t count) {
    auto* const tasks = static_cast<Task*>(Reserve(count * sizeof(Task)).host);
    if (tasks == nullptr) return {};
    std::fill_n(tasks, count, Task{});
    return {tasks, count};
  }

  std::span<ResizeTask> ViewsOf(size_t image, size_t images) const {
    return resizes_.subspan(image * views_.size(), images * views_.size());
  }

  template <typename Task>
  const Task* OnDevice(std::span<Task> tasks) const {
    return reinterpret_cast<const Task*>(decoder_.uploaded->data() +
                                         (reinterpret_cast<uint8_t*>(tasks.data()) - staging_->data()));
  }

  // Divides the images into waves that each fit the scratch memory.
  std::vector<AnyKernel> PlanKernels() {
    std::vector<AnyKernel> kernels;
    for (size_t begin = 0, end = 0; begin < jpegs_.size(); begin = end) {
      for (size_t used = 0; end < jpegs_.size(); ++end) {
        used += PlaceScratch(jpegs_[end], ViewsOf(end, 1), decoder_.scratch->data() + used);
        if (used > decoder_.memory.scratch_bytes) break;
      }
      const std::span<JpegTask> jpegs = jpegs_.subspan(begin, end - begin);
      const std::span<ResizeTask> views = ViewsOf(begin, end - begin);
      std::ranges::copy(KernelsFor(jpegs, OnDevice(jpegs), views, OnDevice(views)),
                        std::back_inserter(kernels));
    }
    return kernels;
  }

  GpuDecoder& decoder_;
  std::vector<View> views_;
  DeviceOwned<StagingBuffer> staging_;  // Null once launched.
  std::atomic<size_t> used_ = 0;
  std::span<JpegTask> jpegs_;  // Empty if even the tasks find no room.
  std::span<ResizeTask> resizes_;
};

absl::StatusOr<std::unique_ptr<DeviceWork>> GpuDecoder::Start(std::span<const NamedTensor> tensors,
                                                              const std::stop_token& stop) {
  auto work = std::make_unique<BatchUpload>(*this);
  RETURN_IF_ERROR(work->Start(tensors, stop));
  return work;
}

}  // namespace

DecoderMemory DecoderMemory::For(std::span<const TensorSpec> largest, uint64_t mean_sample_bytes) {
  // For one image. The factors are rough: a photo has about two pixels for each of its bytes.
  size_t images = 0, upload = 4 * kKiB + mean_sample_bytes * 5 / 4, scratch = 8 * mean_sample_bytes;
  for (const TensorSpec& tensor : largest) {
    if (!tensor.format) continue;
    images = tensor.images();
    upload += 48 * (tensor.format->width + tensor.format->height);
    scratch += 2 * sizeof(Pixel) * tensor.format->pixels();
  }
  // The margins are for the odd large image in a small batch.
  return {std::min<size_t>(images * upload + 4 * kMiB, 512 * kMiB),
          std::min<size_t>(images * scratch + 32 * kMiB, 256 * kMiB)};
}

absl::StatusOr<std::unique_ptr<DeviceDecoder>> NewGpuDecoder(DecoderMemory memory, int depth,
                                                             std::shared_ptr<Device> device) {
  auto decoder = std::make_unique<GpuDecoder>(std::move(device), memory);
  ASSIGN_OR_RETURN(decoder->uploaded, WorkBuffer::Create(*decoder->device, memory.upload_bytes));
  ASSIGN_OR_RETURN(decoder->scratch, WorkBuffer::Create(*decoder->device, memory.scratch_bytes));
  RETURN_IF_ERROR(decoder->staging.Stock(depth + 1));
  return decoder;
}

}  // namespace shardpack
