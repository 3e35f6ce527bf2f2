#include "packer/job/sample_stream.h"

#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

// Each small file costs a network mount several round trips, and these overlap.
constexpr int kSamplesAtOnce = 32;
constexpr size_t kSamplesAhead = 1024;
constexpr uint64_t kBytesAhead = 64 * kMiB;

}  // namespace

absl::Status SampleFiles::Read(const SplitContents& split, size_t sample,
                               const std::function<bool(uint64_t)>& reserve) {
  const Catalog::Entry& entry = split.catalog[sample];
  uint64_t bytes = 0;
  for (const Catalog::Member& member : split.catalog.Members(entry)) {
    const File& file = split.contents.inventory.files[member.file];
    const auto facts = split.contents.Read(file, entry.order, [&](uint64_t size) {
      return reserve(size) ? memory.emplace_back().Reserve(size + 1) : nullptr;
    });
    RETURN_IF_ERROR(InFile(facts.status(), file, entry));
    files.emplace_back(memory.back().data(), facts->bytes);
    stamp = FoldStamp(stamp, facts->stamp);
    bytes += facts->bytes;
    if (bytes > kMaxSampleBytes)
      return Unsupported("its files are larger than the limit of %s in all", FormatSize(kMaxSampleBytes));
  }
  return absl::OkStatus();
}

FileStream::FileStream(const SplitContents& split, size_t begin, size_t end, Findings& findings,
                       WorkerPool& workers, int threads)
    : split_(split),
      findings_(findings),
      workers_(workers),
      makers_(threads),
      next_(begin),
      end_(end),
      readers_(kSamplesAtOnce, "shardpack-read") {}

FileStream::~FileStream() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  room_.notify_all();
  readers_.Stop();
}

FileStream::Item FileStream::Next() {
  while (results_.size() < kSamplesAhead && next_ + results_.size() < end_) Start(next_ + results_.size());
  Item item = results_.front().get();
  results_.pop_front();
  const Catalog::Entry& entry = split_.catalog[next_];
  item.source = entry.path();
  if (!item.sample.ok()) {
    const Inventory& inventory = split_.contents.inventory;
    const File& first = inventory.files[split_.catalog.Members(entry)[0].file];
    item.shown = Printable(
        inventory.roots[first.root].Locate(first.path().starts_with(entry.path()) ? entry.path() : ""));
  }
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

void FileStream::Start(size_t number) {
  const auto job = std::make_shared<Job>();
  job->number = number;
  results_.push_back(job->result.get_future());
  readers_.Post(number, [this, job](int) {
    absl::Status status = Guarded([&] {
      return job->read.Read(split_, job->number, [&](uint64_t bytes) { return Reserve(*job, bytes); });
    });
    if (status.ok()) {
      workers_.Post(job->number, [this, job](int worker) { Make(*job, worker); });
    } else {
      job->result.set_value({job->source_bytes, std::move(status)});
    }
  });
}

void FileStream::Make(Job& job, int worker) {
  Item item{job.source_bytes, absl::CancelledError()};
  absl::Status status = Guarded([&]() -> absl::Status {
    if (!makers_[worker]) makers_[worker] = std::make_unique<SampleBuilder>(split_);
    ASSIGN_OR_RETURN(SampleBuilder::Made made, makers_[worker]->Make(job.number, job.read.files));
    findings_.rotated += made.sample.record.image.orientation > 1;
    findings_.kept_large += made.kept_large;
    made.sample.stamp = job.read.stamp;
    item.sample = std::move(made.sample);
    return absl::OkStatus();
  });
  // Moved, since the thread sanitizer cannot see Abseil count a status's copies.
  if (!status.ok()) item.sample = std::move(status);
  job.result.set_value(std::move(item));
}

bool FileStream::Reserve(Job& job, uint64_t bytes) {
  std::unique_lock lock(mutex_);
  room_.wait(lock, [&] { return stopping_ || job.number == next_ || held_bytes_ + bytes <= kBytesAhead; });
  held_bytes_ += bytes;
  job.source_bytes += bytes;
  return !stopping_;
}

}  // namespace shardpack
