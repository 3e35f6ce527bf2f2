// The part of StoredDataset that loads seek points.
#include "common/dataset/stored_dataset.h"
#include "common/format/chunks.h"

namespace shardpack {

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

void StoredDataset::DoWithoutSeekPoints(size_t shard, const absl::Status& fault) {
  std::unique_lock lock(mutex_);
  const bool is_first = without_seek_points_.empty();
  without_seek_points_.insert(shard);
  lock.unlock();
  if (is_first)
    options_.log(Message(fault) +
                 " (where seek points cannot be read, decoding is slower, with the same pixels)");
}

bool StoredDataset::HasSeekPoints(size_t shard, const ShardIndex& index) {
  const std::lock_guard lock(mutex_);
  return index.has_seek_points() && !without_seek_points_.contains(shard);
}

}  // namespace shardpack
