// The part of StoredDataset that loads seek points.
#include "common/base/units.h"
#include "common/dataset/stored_dataset.h"
#include "common/format/chunks.h"

namespace shardpack {
namespace {

// Reads of seek points get a short timeout, because waiting for them soon costs more than they save.
constexpr double kMaxSeekReadSeconds = 5, kPauseInReadTimes = 12;

}  // namespace

absl::StatusOr<std::vector<std::string_view>> StoredDataset::ReadSeekPoints(size_t shard,
                                                                            const ShardIndex& index,
                                                                            uint32_t first, uint32_t end,
                                                                            ReadBuffer& buffer,
                                                                            const ReadContext& context) {
  std::vector<Chunk> records;
  for (uint32_t sample = first; sample < end; ++sample) records.push_back(index.SeekRecord(sample));
  const uint64_t start = records.front().offset, size = records.back().end() - start;
  std::vector<std::string_view> views(records.size());
  if (size == 0) return views;

  buffer = NewReadBuffer(size);
  const ShardInfo file =
      LocalCache::SeekFile(manifest_.shards[shard], shard, index.SeekRecord(index.samples() - 1).end());
  ASSIGN_OR_RETURN(const ReadResult read, ReadThroughCache(file, first, records, buffer, context));
  if (read.file_bytes != file.bytes || read.bytes != size) {
    return Damaged("%s is damaged: it ends at byte %d, but its index gives it %d bytes",
                   storage_->Describe(file.name), read.file_bytes, file.bytes);
  }
  for (size_t i = 0; i < records.size(); ++i) {
    views[i] = {buffer.get() + (records[i].offset - start), records[i].bytes};
    if (ChunkIsIntact(records[i], views[i])) continue;
    return Damaged("%s is damaged: bytes %d to %d fail their checksum", storage_->Describe(file.name),
                   records[i].offset, records[i].end());
  }
  return views;
}

std::vector<std::string_view> StoredDataset::SeekPoints(size_t shard, const ShardIndex& index, uint32_t first,
                                                        uint32_t end, ReadBuffer& buffer,
                                                        ReadContext context) {
  std::unique_lock lock(mutex_);
  if (!index.has_seek_points() || without_seek_points_.contains(shard) || Now() < seek_points_resume_at_)
    return {};
  lock.unlock();
  context.most_seconds = std::min(kMaxSeekReadSeconds, options_.storage.timeout_seconds / 4);
  auto records = ReadSeekPoints(shard, index, first, end, buffer, context);
  if (records.ok()) return *std::move(records);
  if (context.stop.stop_requested()) return {};

  // A damaged or missing file stays so, and only its shard is skipped. Any other fault may pass but would hit
  // other files too, so all reads of seek points pause. The first fault of each kind is logged.
  const bool lasts = Damaged.Matches(records.status()) || NotFound.Matches(records.status());
  lock.lock();
  const bool is_first = lasts ? without_seek_points_.empty() : seek_points_resume_at_ == 0;
  if (lasts) without_seek_points_.insert(shard);
  if (!lasts) seek_points_resume_at_ = Now() + kPauseInReadTimes * context.most_seconds;
  lock.unlock();
  if (is_first) {
    options_.log(Message(records.status()) +
                 " (where seek points cannot be read, decoding is slower, with the same pixels)");
  }
  return {};
}

}  // namespace shardpack
