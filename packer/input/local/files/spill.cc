#include "packer/input/local/files/spill.h"

#include <fcntl.h>
#include <sys/sendfile.h>

#include <algorithm>
#include <filesystem>

#include "common/base/bytes.h"
#include "common/base/descriptor.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr uint64_t kBucketBytes = 256 * kMiB, kPendingBytes = 96 * kMiB, kLargeWrite = 2 * kMiB;
constexpr uint64_t kFewestBuckets = 8, kMostBuckets = 2048;
constexpr size_t kWritesAtOnce = 4;
constexpr int kOffsetBits = 48;

size_t BucketOf(uint64_t position) { return position >> kOffsetBits; }
uint64_t OffsetOf(uint64_t position) { return position & ((uint64_t{1} << kOffsetBits) - 1); }

}  // namespace

Spill::Plan Spill::PlanFor(std::string folder, uint64_t first_order, uint64_t last_order,
                           uint64_t all_bytes) {
  return {std::move(folder), first_order, last_order,
          MulDiv(all_bytes, last_order - first_order, UINT64_MAX)};
}

Spill::Spill(Plan plan)
    : plan_(std::move(plan)),
      per_group_(std::clamp(CeilDiv(plan_.expected_bytes, kBucketBytes), kFewestBuckets, kMostBuckets)),
      buckets_(per_group_ * kGroups) {}

absl::Status Spill::Prepare(uint64_t bytes) const {
  std::error_code error;
  std::filesystem::create_directories(plan_.folder, error);
  if (error) return Annotate(SystemError(error.value(), "create", plan_.folder), "", Elsewhere());
  // Remove the buckets that a killed pack left behind. They are written again.
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) unlink(PathOf(bucket).c_str());
  const std::filesystem::space_info space = std::filesystem::space(plan_.folder, error);
  if (error || space.capacity == 0 || space.available >= bytes) return absl::OkStatus();
  return IoError(
      "shuffling the archives needs about %s in %s, which has %s free; free some space, or name another disk "
      "with %s",
      FormatSize(bytes), Printable(plan_.folder), FormatSize(space.available), plan_.spell("scratch", "DIR"));
}

absl::StatusOr<uint64_t> Spill::Put(int group, uint64_t order, std::string_view bytes) {
  const size_t number = group * per_group_ + BucketInGroup(order);
  Bucket& bucket = buckets_[number];
  const uint64_t position = uint64_t{number} << kOffsetBits | (bucket.written + bucket.pending.size());
  if (bucket.pending.size() + bytes.size() > kLargeWrite) RETURN_IF_ERROR(StartWrite(number));
  if (bytes.size() > kLargeWrite) {
    RETURN_IF_ERROR(Write(number, std::exchange(bucket.written, bucket.written + bytes.size()), bytes));
    return position;
  }
  if (bucket.pending.empty()) bucket.pending.reserve(std::min(kLargeWrite, kPendingBytes / per_group_));
  bucket.pending += bytes;
  pending_bytes_ += bytes.size();
  if (pending_bytes_ > kPendingBytes) RETURN_IF_ERROR(Flush());
  return position;
}

absl::Status Spill::Flush() {
  for (size_t number = 0; number < buckets_.size(); ++number) RETURN_IF_ERROR(StartWrite(number));
  return AwaitWrites(0);
}

absl::Status Spill::StartWrite(size_t number) {
  Bucket& bucket = buckets_[number];
  if (bucket.pending.empty()) return absl::OkStatus();
  const uint64_t offset = std::exchange(bucket.written, bucket.written + bucket.pending.size());
  pending_bytes_ -= bucket.pending.size();
  auto write = [this, number, offset, bytes = std::exchange(bucket.pending, {})] {
    return Write(number, offset, bytes);
  };
  // The first write makes the file, so it must end before the next starts.
  if (offset == 0) return write();
  writes_.push_back(std::async(std::launch::async, std::move(write)));
  return AwaitWrites(kWritesAtOnce);
}

absl::Status Spill::AwaitWrites(size_t most_left) {
  absl::Status status;
  for (; writes_.size() > most_left; writes_.pop_front()) status.Update(writes_.front().get());
  return status;
}

// Files are not kept open, since there may be thousands.
absl::Status Spill::Write(size_t number, uint64_t offset, std::string_view bytes) const {
  // If the file has been removed meanwhile, making it again would put zeros in place of what it held.
  Descriptor file = Descriptor::Open(PathOf(number), offset == 0 ? O_WRONLY | O_CREAT : O_WRONLY);
  if (file && file.WriteAt(offset, bytes) && file.Close()) return absl::OkStatus();
  const int error_number = errno;
  return IoError("%s%s", SystemError(error_number, "write", PathOf(number)).message(), Elsewhere());
}

void Spill::DropBefore(uint64_t position) {
  for (; dropped_ < std::min(BucketOf(position), buckets_.size()); ++dropped_) {
    if (buckets_[dropped_].written > 0) unlink(PathOf(dropped_).c_str());
  }
}

void Spill::Hold(uint64_t position) { ++buckets_[BucketOf(position)].uses; }

void Spill::Release(uint64_t position) {
  if (--buckets_[BucketOf(position)].uses > 0) return;
  // Deleting a large file takes long enough to starve the packer's threads. What is left goes with the
  // folder.
  writes_.push_back(std::async(std::launch::async, [path = PathOf(BucketOf(position))] {
    unlink(path.c_str());
    return absl::OkStatus();
  }));
  AwaitWrites(kWritesAtOnce).IgnoreError();
}

bool Spill::IsInPlace(uint64_t position, uint64_t order) const {
  return BucketOf(position) % per_group_ == BucketInGroup(order);
}

void Spill::Warm(uint64_t position) const {
  std::call_once(buckets_[BucketOf(position)].warmed, [&] {
    const Descriptor file = Descriptor::Open(PathOf(BucketOf(position)), O_RDONLY);
    const Descriptor nowhere = Descriptor::Open("/dev/null", O_WRONLY);
    while (sendfile(nowhere.get(), file.get(), nullptr, kBucketBytes) > 0) continue;
  });
}

absl::Status Spill::Read(uint64_t position, char* out, size_t size) const {
  if (size == 0) return absl::OkStatus();
  const std::string path = PathOf(BucketOf(position));
  const Descriptor file = Descriptor::Open(path, O_RDONLY);
  const int64_t got = file ? file.ReadAt(OffsetOf(position), out, size) : -1;
  if (got < 0) return SystemError(errno, "read", path);
  if (static_cast<size_t>(got) == size) return absl::OkStatus();
  return IoError("the scratch file %s was cut short; pack again, and leave that folder alone",
                 Printable(path));
}

size_t Spill::BucketInGroup(uint64_t order) const {
  const uint64_t width = (plan_.last_order - plan_.first_order) / per_group_ + 1;
  return Covers(order) ? (order - plan_.first_order) / width : order % per_group_;
}

std::string Spill::PathOf(size_t bucket) const {
  return JoinPath(plan_.folder, absl::StrFormat("spill-%s-%d-%05d", HashToHex(plan_.first_order),
                                                plan_.generation, bucket));
}

}  // namespace shardpack
