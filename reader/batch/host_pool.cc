#include <mutex>
#include <utility>
#include <vector>

#include "common/image/image.h"
#include "reader/batch/batch_pool.h"
#include "reader/batch/convert.h"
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

class HostBatch final : public BatchMemory {
 public:
  HostBatch(const TensorFormat& format, Pages buffer, std::weak_ptr<Shelf> shelf)
      : conversion_(format),
        image_bytes_(format.image_bytes()),
        buffer_(std::move(buffer)),
        shelf_(std::move(shelf)) {}

  ~HostBatch() override {
    if (const auto shelf = shelf_.lock()) shelf->Return(std::move(buffer_));
  }

  uint8_t* Target(int image, uint8_t* scratch) override {
    return conversion_.IsIdentity() ? Image(image) : scratch;
  }

  void Commit(int image, const uint8_t* target) override {
    if (target != Image(image)) ConvertImage(conversion_, target, Image(image));
  }

  absl::Status Publish(std::span<const int64_t> /*labels*/) override { return absl::OkStatus(); }
  absl::Status UseOn(void* /*stream*/) override { return absl::OkStatus(); }
  void* images() override { return buffer_.get(); }
  int64_t* device_labels() override { return nullptr; }

 private:
  uint8_t* Image(int image) const { return buffer_.get() + image * image_bytes_; }

  const Conversion conversion_;
  const size_t image_bytes_;
  Pages buffer_;
  const std::weak_ptr<Shelf> shelf_;
};

class HostPool final : public BatchPool {
 public:
  // Besides the batches ahead, the trainer holds two for a moment: it takes one before it drops the last.
  explicit HostPool(const BatchPoolOptions& options)
      : format_(options.format),
        shelf_(std::make_shared<Shelf>(options.batch_size * format_.image_bytes() + kImageSlack,
                                       options.depth + 2)) {}

  absl::StatusOr<std::unique_ptr<BatchMemory>> Acquire() override {
    ASSIGN_OR_RETURN(Pages buffer, shelf_->Take());
    return std::make_unique<HostBatch>(format_, std::move(buffer), shelf_);
  }

 private:
  const TensorFormat format_;
  const std::shared_ptr<Shelf> shelf_;
};

}  // namespace

std::unique_ptr<BatchPool> NewHostPool(const BatchPoolOptions& options) {
  return std::make_unique<HostPool>(options);
}

}  // namespace shardpack
