#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

#include "common/image/image.h"
#include "reader/batch/convert.h"
#include "reader/batch/erase.h"
#include "reader/batch/pages.h"
#include "reader/batch/tensor_pool.h"

namespace shardpack {
namespace {

constexpr std::chrono::milliseconds kDropDelay(50);

// The buffers that no batch holds.
class Shelf {
 public:
  Shelf(size_t buffer_bytes, size_t steady_count) : buffer_bytes_(buffer_bytes), steady_count_(steady_count) {
    free_.reserve(steady_count);  // Return runs in destructors, so it must not allocate.
  }

  absl::StatusOr<Pages> Take() {
    std::unique_lock lock(mutex_);
    resting_ = false;
    // A loop drops its batch just after it has taken the next, so waiting for that saves a whole buffer.
    if (lent_ + 1 == steady_count_) returned_.wait_for(lock, kDropDelay, [&] { return !free_.empty(); });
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
    if (resting_) return;
    // One spare always stays, or a caller who holds many batches would map a new one at every step.
    if (free_.empty() || lent_ + free_.size() < steady_count_) free_.push_back(std::move(buffer));
    returned_.notify_one();
  }

  void Rest() {
    const std::lock_guard lock(mutex_);
    resting_ = true;
    free_.clear();
  }

 private:
  const size_t buffer_bytes_, steady_count_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<Pages> free_;
  size_t lent_ = 0;
  bool resting_ = false;
};

class HostTensor final : public TensorMemory {
 public:
  HostTensor(const TensorSpec& spec, Pages buffer, std::weak_ptr<Shelf> shelf)
      : format_(spec.format.value_or(TensorFormat())),
        conversion_(format_),
        buffer_(std::move(buffer)),
        shelf_(std::move(shelf)) {}

  ~HostTensor() override {
    if (const auto shelf = shelf_.lock()) shelf->Return(std::move(buffer_));
  }

  void* values() override { return buffer_.get(); }
  uint8_t* Target(int image) override { return conversion_.IsIdentity() ? Image(image) : nullptr; }

  void Commit(int image, uint8_t* rgb, std::span<const Erasure> erasures) override {
    if (conversion_.HoldsLevels()) EraseLevels(conversion_, erasures, rgb);
    if (rgb != Image(image)) ConvertImage(conversion_, rgb, Image(image));
    if (!conversion_.HoldsLevels()) EraseValues(conversion_, erasures, Image(image));
  }

  void CommitPadded(int image, const RgbView& rgb) override { ConvertPadded(conversion_, rgb, Image(image)); }

  absl::Status Publish() override { return absl::OkStatus(); }
  absl::Status UseOn(void* /*stream*/) override { return absl::OkStatus(); }
  void* data() override { return buffer_.get(); }

 private:
  uint8_t* Image(int image) const { return buffer_.get() + image * format_.image_bytes(); }

  const TensorFormat format_;
  const Conversion conversion_;
  Pages buffer_;
  const std::weak_ptr<Shelf> shelf_;
};

class HostPool final : public TensorPool {
 public:
  // Besides the batches ahead, the trainer holds two for a moment: it takes one before it drops the last.
  HostPool(size_t bytes, int depth)
      : bytes_(bytes), shelf_(std::make_shared<Shelf>(bytes + kImageSlack, depth + 2)) {}

  absl::StatusOr<std::unique_ptr<TensorMemory>> Acquire(const TensorSpec& spec,
                                                        const std::stop_token& /*stop*/) override {
    RETURN_IF_ERROR(CheckFits(spec, spec.bytes(), bytes_));
    ASSIGN_OR_RETURN(Pages buffer, shelf_->Take());
    return std::make_unique<HostTensor>(spec, std::move(buffer), shelf_);
  }

  void Rest() override { shelf_->Rest(); }

 private:
  const size_t bytes_;
  const std::shared_ptr<Shelf> shelf_;
};

}  // namespace

std::unique_ptr<TensorPool> NewHostPool(const TensorSpec& largest, int depth) {
  return std::make_unique<HostPool>(largest.bytes(), depth);
}

}  // namespace shardpack
