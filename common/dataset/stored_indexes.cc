// The part of StoredDataset that loads indexes.
#include <algorithm>

#include "common/base/parallel.h"
#include "common/base/units.h"
#include "common/dataset/stored_dataset.h"

namespace shardpack {
namespace {

constexpr size_t kRecentIndexBytes = 160 * kMiB;

}  // namespace

template <typename T>
absl::StatusOr<T> StoredDataset::InIndex(size_t shard, absl::StatusOr<T> result) const {
  if (!Damaged.Matches(result.status())) return result;
  return Annotate(result.status(), storage_->Describe(IndexName(shard)) + " is damaged: ", kDamageRemedy);
}

absl::StatusOr<std::string> StoredDataset::ReadIndexBytes(size_t shard, uint64_t offset, uint64_t size,
                                                          const ReadContext& context) {
  const uint64_t expected = manifest_.shards[shard].index_bytes;
  if (expected == 0) return Damaged("the manifest gives it %d bytes", expected);
  const ReadBuffer buffer = NewReadBuffer(size);
  ASSIGN_OR_RETURN(const ReadResult read, ReadOrigin(IndexName(shard), offset, size, buffer, context));
  if (read.file_bytes != expected || read.bytes != size) {
    return Damaged("the file ends at byte %d, but the manifest gives it %d bytes", read.file_bytes, expected);
  }
  return std::string(buffer.get(), size);
}

absl::StatusOr<std::string> StoredDataset::ReadWholeIndex(size_t shard, const ReadContext& context) {
  const ShardInfo& info = manifest_.shards[shard];
  if (auto cached = cache_ ? cache_->LoadIndex(info) : std::nullopt;
      cached && IndexHeader::CheckWhole(*cached, info).ok()) {
    if (context.traffic != nullptr) context.traffic->cache_bytes += cached->size();
    return *std::move(cached);
  }
  ASSIGN_OR_RETURN(std::string bytes, ReadIndexBytes(shard, 0, info.index_bytes, context));
  RETURN_IF_ERROR(IndexHeader::CheckWhole(bytes, info).status());
  if (cache_) cache_->StoreIndex(info, bytes);
  return bytes;
}

absl::StatusOr<std::vector<std::string>> StoredDataset::ReadSections(size_t shard,
                                                                     const std::vector<Section>& sections,
                                                                     const ReadContext& context) {
  const ShardInfo& info = manifest_.shards[shard];
  // A guess that usually brings the leading sections with the header, in one round trip.
  const uint64_t bytes_per_sample = sections.size() > 1 ? 48 : sections.front() == Section::kLabels ? 4 : 0;
  const uint64_t guess = std::min(info.index_bytes, IndexHeader::kMaxBytes + info.samples * bytes_per_sample);
  ASSIGN_OR_RETURN(const std::string start,
                   cache_ ? ReadWholeIndex(shard, context) : ReadIndexBytes(shard, 0, guess, context));
  ASSIGN_OR_RETURN(const IndexHeader header, IndexHeader::Parse(start, info));
  std::vector<std::string> contents;
  for (const Section section : sections) {
    ASSIGN_OR_RETURN(const IndexHeader::Entry entry, header.Find(section));
    std::string bytes = entry.offset < start.size() ? start.substr(entry.offset, entry.bytes) : "";
    if (bytes.size() < entry.bytes) {
      ASSIGN_OR_RETURN(const std::string rest, ReadIndexBytes(shard, entry.offset + bytes.size(),
                                                              entry.bytes - bytes.size(), context));
      bytes += rest;
    }
    RETURN_IF_ERROR(IndexHeader::Check(entry, bytes));
    contents.push_back(std::move(bytes));
  }
  return contents;
}

absl::StatusOr<std::shared_ptr<const ShardIndex>> StoredDataset::LoadIndex(size_t shard,
                                                                           const ReadContext& context) {
  std::shared_ptr<const ShardIndex> loaded;
  RETURN_IF_ERROR(Guarded([&]() -> absl::Status {
    ASSIGN_OR_RETURN(
        const auto parts,
        ReadSections(shard, {Section::kChunks, Section::kMembers, Section::kLabels, Section::kSeekPoints},
                     context));
    ASSIGN_OR_RETURN(ShardIndex index, ShardIndex::Parse(manifest_.shards[shard], manifest_.classes.size(),
                                                         parts[0], parts[1], parts[2], parts[3]));
    loaded = std::make_shared<const ShardIndex>(std::move(index));
    return absl::OkStatus();
  }));
  return loaded;
}

absl::StatusOr<std::shared_ptr<const ShardIndex>> StoredDataset::Index(size_t shard,
                                                                       const ReadContext& context) {
  std::unique_lock lock(mutex_);
  if (!loaded_.wait(lock, context.stop, [&] { return !loading_.contains(shard); }))
    return absl::CancelledError();
  if (const auto found = recent_by_shard_.find(shard); found != recent_by_shard_.end()) {
    recent_.splice(recent_.begin(), recent_, found->second);
    return recent_.front().second;
  }
  loading_.insert(shard);
  lock.unlock();
  auto index = InIndex(shard, LoadIndex(shard, context));
  lock.lock();
  loading_.erase(shard);
  loaded_.notify_all();
  if (!index.ok()) return index;

  recent_by_shard_[shard] = recent_.emplace(recent_.begin(), shard, *index);
  recent_bytes_ += (*index)->memory_bytes();
  while (recent_bytes_ > kRecentIndexBytes && recent_.size() > 2) {
    recent_bytes_ -= recent_.back().second->memory_bytes();
    recent_by_shard_.erase(recent_.back().first);
    recent_.pop_back();
  }
  return index;
}

absl::StatusOr<std::vector<int32_t>> StoredDataset::Labels(size_t shard) {
  ASSIGN_OR_RETURN(const auto parts, InIndex(shard, ReadSections(shard, {Section::kLabels}, {})));
  return InIndex(shard, ParseLabels(parts[0], manifest_.shards[shard].samples, manifest_.classes.size()));
}

absl::StatusOr<std::vector<std::string>> StoredDataset::SourcePaths(size_t shard,
                                                                    const ReadContext& context) {
  ASSIGN_OR_RETURN(const auto parts, InIndex(shard, ReadSections(shard, {Section::kSourcePaths}, context)));
  return InIndex(shard, ParseSourcePaths(parts[0], manifest_.shards[shard].samples));
}

absl::StatusOr<std::vector<ImageFacts>> StoredDataset::Images(size_t shard) {
  ASSIGN_OR_RETURN(const auto parts, InIndex(shard, ReadSections(shard, {Section::kImages}, {})));
  return InIndex(shard, ParseImages(parts[0], manifest_.shards[shard].samples));
}

absl::Status StoredDataset::CheckIndex(size_t shard) {
  return InIndex(shard, ReadWholeIndex(shard, {})).status();
}

}  // namespace shardpack
