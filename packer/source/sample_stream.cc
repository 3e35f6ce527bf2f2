#include "packer/source/sample_stream.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/descriptor.h"
#include "common/base/hash.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

// Each small file costs a network mount several round trips, and these overlap.
constexpr int kFilesAtOnce = 32;
constexpr size_t kFilesAhead = 1024;
constexpr uint64_t kBytesAhead = 64 * kMiB;
// Leaves room in a frame for the sample's other members.
constexpr uint64_t kMaxFileBytes = 1'000'000'000;

}  // namespace

uint64_t StampOf(const struct stat& facts) {
  const int64_t values[] = {facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec};
  return Hash({reinterpret_cast<const char*>(values), sizeof(values)});
}

FileStream::FileStream(const SourceOptions& options, const Catalog& catalog, size_t begin, size_t end,
                       const std::vector<std::string>& classes, WorkerPool& workers, int threads)
    : options_(options),
      catalog_(catalog),
      classes_(classes),
      workers_(workers),
      makers_(threads),
      next_(begin),
      end_(end),
      readers_(kFilesAtOnce, "shardpack-read") {}

FileStream::~FileStream() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  room_.notify_all();
  readers_.Stop();
}

FileStream::Item FileStream::Next() {
  while (results_.size() < kFilesAhead && next_ + results_.size() < end_) {
    const auto job = std::make_shared<Job>();
    job->number = next_ + results_.size();
    results_.push_back(job->result.get_future());
    const auto make = [this, job](int worker) {
      Item item{job->source_bytes, absl::CancelledError()};
      const absl::Status status = Guarded([&] {
        if (!makers_[worker]) makers_[worker] = std::make_unique<SampleMaker>(options_.check, classes_);
        const Catalog::Entry& entry = catalog_[job->number];
        item.sample = makers_[worker]->Make(catalog_.Key(job->number), entry.path(), entry.label,
                                            {job->bytes.data(), job->source_bytes});
        return item.sample.status();
      });
      if (status.ok()) {
        item.sample->stamp = job->stamp;
      } else {
        item.sample = status;
      }
      job->result.set_value(std::move(item));
    };
    readers_.Post(job->number, [this, job, make](int) {
      if (const absl::Status status = Guarded([&] { return Read(*job); }); status.ok()) {
        workers_.Post(job->number, make);
      } else {
        job->result.set_value({job->source_bytes, status});
      }
    });
  }
  Item item = results_.front().get();
  results_.pop_front();
  item.source = catalog_[next_].path();
  if (!item.sample.ok()) item.shown = Printable(JoinPath(options_.roots.front(), item.source));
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

absl::Status FileStream::Read(Job& job) {
  const std::string path = JoinPath(options_.roots.front(), catalog_[job.number].path());
  // Without blocking, in case the name is a pipe's.
  const Descriptor file = Descriptor::Open(path, O_RDONLY | O_NONBLOCK);
  struct stat facts {};
  if (!file || fstat(file.get(), &facts) != 0) return SystemError(errno, "read", path);
  if (!S_ISREG(facts.st_mode)) return Unsupported("it is not a regular file");
  if (static_cast<uint64_t>(facts.st_size) > kMaxFileBytes) {
    return Unsupported("it has %s, over the limit of %s", FormatSize(facts.st_size),
                       FormatSize(kMaxFileBytes));
  }
  job.source_bytes = facts.st_size;
  job.stamp = StampOf(facts);
  if (!Reserve(job)) return absl::CancelledError();
  const int64_t got = file.ReadAt(0, job.bytes.Reserve(job.source_bytes + 1), job.source_bytes);
  if (got < 0) return SystemError(errno, "read", path);
  if (got != facts.st_size)
    return IoError("%s changed while it was read; pack again when it is complete", Printable(path));
  return absl::OkStatus();
}

bool FileStream::Reserve(const Job& job) {
  std::unique_lock lock(mutex_);
  room_.wait(lock, [&] {
    return stopping_ || job.number == next_ || held_bytes_ + job.source_bytes <= kBytesAhead;
  });
  held_bytes_ += job.source_bytes;
  return !stopping_;
}

}  // namespace shardpack
