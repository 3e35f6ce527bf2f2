#include <mutex>
#include <utility>
#include <vector>

#include "common/image/image.h"
#include "reader/batch/batch_pool.h"
#include "reader/batch/convert.h"
#include "reader/batch/erase.h"
#include "reader/batch/pages.h"

namespace shardpack {
namespace {

// The buffers that no batch holds.
class Shelf {
 public:
  Shelf(size_t buffer_bytes, size_t steady_count) : buffer_bytes_(buffer_bytes), steady_count_(steady_count) {
    free_.reserve(steady_count);  // Return runs in destructors, so it must not allocate.
  }

  absl::StatusOr<Pages> Take() {
    const std::lock_guard lock(mutex_);
    Pages buffer;
    if (free_.empty()) {
      ASSIGN_OR_RETURN(buffer, MapPages(buffer_bytes_));
    } else {
      buffer = std::move(free_.back());
      free_.pop_back();
    }
    ++lent_;
    return buffer;
  }

  // A buffer that is not kept is unmapped after the lock is released.
  void Return(Pages buffer) {
    const std::lock_guard lock(mutex_);
    --lent_;
    // One spare always stays, or a caller who holds many batches would map a new one at every step.
    if (free_.empty() || lent_ + free_.size() < steady_count_) free_.push_back(std::move(buffer));
  }

 private:
  const size_t buffer_bytes_, steady_count_;
  std::mutex mutex_;
  std::vector<Pages> free_;
  size_t lent_ = 0;
};

size_t ExtraOffset(const BatchPoolOptions& options) {
  return NextPart(options.images() * options.format.image_bytes() + kImageSlack);
}

class HostBatch final : public BatchMemory {
 public:
  HostBatch(const BatchPoolOptions& options, Pages buffer, std::weak_ptr<Shelf> shelf)
      : conversion_(options.format),
        image_bytes_(options.format.image_bytes()),
        extra_offset_(ExtraOffset(options)),
        buffer_(std::move(buffer)),
        shelf_(std::move(shelf)) {}

  ~HostBatch() override {
    if (const auto shelf = shelf_.lock()) shelf->Return(std::move(buffer_));
  }

  uint8_t* Target(int image) override { return conversion_.IsIdentity() ? Image(image) : nullptr; }

  void Commit(int image, uint8_t* rgb, std::span<const Erasure> erasures) override {
    if (conversion_.HoldsLevels()) EraseLevels(conversion_, erasures, rgb);
    if (rgb != Image(image)) ConvertImage(conversion_, rgb, Image(image));
    if (!conversion_.HoldsLevels()) EraseValues(conversion_, erasures, Image(image));
  }

  uint8_t* ExtraTarget() override { return buffer_.get() + extra_offset_; }

  absl::Status Publish(std::span<const int64_t> /*labels*/) override { return absl::OkStatus(); }
  absl::Status UseOn(void* /*stream*/) override { return absl::OkStatus(); }
  void* images() override { return buffer_.get(); }
  void* extra() override { return ExtraTarget(); }
  int64_t* device_labels() override { return nullptr; }

 private:
  uint8_t* Image(int image) const { return buffer_.get() + image * image_bytes_; }

  const Conversion conversion_;
  const size_t image_bytes_, extra_offset_;
  Pages buffer_;
  const std::weak_ptr<Shelf> shelf_;
};

class HostPool final : public BatchPool {
 public:
  // Besides the batches ahead, the trainer holds two for a moment: it takes one before it drops the last.
  explicit HostPool(const BatchPoolOptions& options)
      : options_(options),
        shelf_(std::make_shared<Shelf>(ExtraOffset(options) + options.batch_size * options.extra_row_bytes,
                                       options.depth + 2)) {}

  absl::StatusOr<std::unique_ptr<BatchMemory>> Acquire() override {
    ASSIGN_OR_RETURN(Pages buffer, shelf_->Take());
    return std::make_unique<HostBatch>(options_, std::move(buffer), shelf_);
  }

 private:
  const BatchPoolOptions options_;
  const std::shared_ptr<Shelf> shelf_;
};

}  // namespace

std::unique_ptr<BatchPool> NewHostPool(const BatchPoolOptions& options) {
  return std::make_unique<HostPool>(options);
}

}  // namespace shardpack
