#include "packer/job/sample_stream.h"

#include "common/base/hash.h"
#include "common/base/parallel.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

// On a network mount each small file costs several round trips, so many are read at once.
constexpr int kSamplesAtOnce = 32;
constexpr size_t kSamplesAhead = 1024;
constexpr uint64_t kBytesAhead = 64 * kMiB;

// A sample's key is its order in hexadecimal. Samples with equal orders are told apart by a number after it.
std::string KeyOf(const InputSplit& split, size_t sample) {
  size_t ties = 0;
  while (ties < sample && split.order(sample - ties - 1) == split.order(sample)) ++ties;
  return HashToHex(split.order(sample)) + (ties == 0 ? "" : "-" + std::to_string(ties));
}

}  // namespace

absl::Status SampleInMemory::Read(const InputSplit& split, size_t sample,
                                  const std::function<bool(uint64_t)>& reserve) {
  input = split.Outline(sample);
  input.key = KeyOf(split, sample);
  const auto allocate = [&](uint64_t size) {
    return reserve(size) ? memory.emplace_back().Reserve(size + 1) : nullptr;
  };
  ASSIGN_OR_RETURN(const InputSplit::Facts facts, split.Read(sample, input, allocate));
  stamp = facts.stamp;
  return absl::OkStatus();
}

SampleStream::SampleStream(const InputSplit& split, size_t begin, size_t end, WorkerPool& workers,
                           int threads)
    : split_(split),
      workers_(workers),
      builders_(threads),
      next_(begin),
      end_(end),
      readers_(kSamplesAtOnce, "shardpack-read") {}

SampleStream::~SampleStream() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  room_.notify_all();
  readers_.Stop();
}

SampleStream::Item SampleStream::Next() {
  while (results_.size() < kSamplesAhead && next_ + results_.size() < end_) Start(next_ + results_.size());
  Item item = results_.front().get();
  results_.pop_front();
  {
    const std::lock_guard lock(mutex_);
    ++next_;
    held_bytes_ -= item.source_bytes;
    // Waking every reader for every file would cost more than the reading.
    const bool next_is_ready =
        !results_.empty() && results_.front().wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    if (next_is_ready && held_bytes_ > kBytesAhead * 3 / 4) return item;
  }
  room_.notify_all();
  return item;
}

void SampleStream::Start(size_t number) {
  const auto task = std::make_shared<Task>();
  task->number = number;
  results_.push_back(task->result.get_future());
  readers_.Post(number, [this, task](int) {
    absl::Status status = Guarded([&] {
      RETURN_IF_ERROR(
          task->read.Read(split_, task->number, [&](uint64_t bytes) { return Reserve(*task, bytes); }));
      workers_.Post(task->number, [this, task](int worker) { Build(*task, worker); });
      return absl::OkStatus();
    });
    if (!status.ok()) task->Settle({task->source_bytes, 0, std::move(status)});
  });
}

void SampleStream::Build(Task& task, int worker) {
  Item item{task.source_bytes, task.read.stamp, absl::CancelledError()};
  absl::Status status = Guarded([&] {
    if (!builders_[worker]) builders_[worker] = std::make_unique<SampleBuilder>();
    item.sample = builders_[worker]->BuildSample(std::move(task.read.input), split_.settings);
    return absl::OkStatus();
  });
  if (!status.ok()) item.sample = std::move(status);
  task.Settle(std::move(item));
}

bool SampleStream::Reserve(Task& task, uint64_t bytes) {
  std::unique_lock lock(mutex_);
  room_.wait(lock, [&] { return stopping_ || task.number == next_ || held_bytes_ + bytes <= kBytesAhead; });
  held_bytes_ += bytes;
  task.source_bytes += bytes;
  return !stopping_;
}

}  // namespace shardpack
