#include "common/dataset/stored_dataset.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/chunks.h"
#include "common/storage/http/url.h"

namespace shardpack {
namespace {

absl::StatusOr<std::vector<std::string>> ReadSplits(Storage& storage) {
  const std::string name(kSplitsName);
  ASSIGN_OR_RETURN(const std::string text, ReadWhole(storage, name, kMiB));
  absl::StatusOr<std::vector<std::string>> splits = ParseSplits(text);
  if (splits.ok()) return splits;
  return Annotate(splits.status(), storage.Describe(name) + " cannot be used: ");
}

// The parent folder, if `location` is missing and the parent is a dataset. URLs are not tried, because a
// server is never asked for anything outside the given location.
std::optional<std::string> DatasetAbove(const std::string& location) {
  if (!SchemeOf(location).empty()) return std::nullopt;
  const std::string parent = SplitLocation(location.substr(0, location.find_last_not_of('/') + 1)).folder;
  std::error_code ignored;
  if (std::filesystem::exists(location, ignored)) return std::nullopt;
  if (!std::filesystem::exists(JoinPath(parent, kManifestName), ignored)) return std::nullopt;
  return parent;
}

absl::Status ExplainMissingManifest(const std::string& location, Storage& storage,
                                    const absl::Status& missing) {
  if (const auto splits = ReadSplits(storage); splits.ok()) {
    return NotFound("%s holds the splits %s; open one of them, such as %s", storage.Describe(""),
                    absl::StrJoin(*splits, ", "), storage.Describe(splits->front()));
  }
  if (const std::optional<std::string> parent = DatasetAbove(location)) {
    return NotFound("%s is not a dataset, since %s has no splits; open that itself", storage.Describe(""),
                    Printable(*parent));
  }
  return NotFound("%s is not a dataset, or its pack did not finish ('shardpack build' makes one): %s",
                  storage.Describe(""), missing.message());
}

}  // namespace

absl::StatusOr<std::shared_ptr<StoredDataset>> StoredDataset::Open(const std::string& location,
                                                                   const DatasetOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Storage> storage, OpenStorage(location, options.storage));
  const std::string name(kManifestName);
  const absl::StatusOr<std::string> text = ReadWhole(*storage, name, kMaxManifestBytes);
  if (NotFound.Matches(text.status())) return ExplainMissingManifest(location, *storage, text.status());
  RETURN_IF_ERROR(text.status());
  absl::StatusOr<Manifest> manifest = ParseManifest(*text);
  if (!manifest.ok()) return Annotate(manifest.status(), storage->Describe(name) + " cannot be used: ");
  return Assemble(location, options, std::move(storage), *std::move(manifest));
}

absl::StatusOr<std::vector<std::string>> StoredDataset::ListSplits(const std::string& location,
                                                                   const DatasetOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Storage> storage, OpenStorage(location, options.storage));
  return ReadSplits(*storage);
}

absl::StatusOr<std::shared_ptr<StoredDataset>> StoredDataset::Reopen() const {
  ASSIGN_OR_RETURN(std::unique_ptr<Storage> storage, OpenStorage(location_, options_.storage));
  return Assemble(location_, options_, std::move(storage), manifest_);
}

absl::StatusOr<std::shared_ptr<StoredDataset>> StoredDataset::Assemble(const std::string& location,
                                                                       const DatasetOptions& options,
                                                                       std::unique_ptr<Storage> storage,
                                                                       Manifest manifest) {
  std::shared_ptr<StoredDataset> dataset(
      new StoredDataset(location, options, std::move(storage), std::move(manifest)));
  if (!options.cache.folder.empty()) {
    auto cache = LocalCache::Open(options.cache, dataset->manifest_, options.log);
    if (cache.ok()) {
      dataset->cache_ = *std::move(cache);
    } else {
      // One node's full or missing scratch disk must not end the whole job.
      options.log(Message(cache.status()) + " (reading goes on without a cache)");
    }
  }
  return dataset;
}

StoredDataset::StoredDataset(std::string location, DatasetOptions options, std::unique_ptr<Storage> storage,
                             Manifest manifest)
    : location_(std::move(location)),
      options_(std::move(options)),
      storage_(std::move(storage)),
      manifest_(std::move(manifest)),
      first_ids_{0} {
  for (const ShardInfo& shard : manifest_.shards) first_ids_.push_back(first_ids_.back() + shard.samples);
}

size_t StoredDataset::ShardOf(uint64_t id) const {
  return std::upper_bound(first_ids_.begin(), first_ids_.end(), id) - first_ids_.begin() - 1;
}

absl::StatusOr<ReadResult> StoredDataset::ReadOrigin(const std::string& name, uint64_t offset, uint64_t size,
                                                     const ReadBuffer& out, const ReadContext& context) {
  ASSIGN_OR_RETURN(const ReadResult read,
                   storage_->Read(name, offset, size, out, context.stop, context.most_seconds));
  if (context.traffic != nullptr) {
    context.traffic->origin_bytes += read.bytes;
    ++context.traffic->origin_requests;
  }
  return read;
}

absl::StatusOr<ReadResult> StoredDataset::ReadChunks(size_t shard, const ShardIndex& index, ChunkRun run,
                                                     const ReadBuffer& out, const ReadContext& context) {
  return ReadThroughCache(manifest_.shards[shard], run.first,
                          std::span(index.chunks()).subspan(run.first, run.end - run.first), out, context);
}

absl::StatusOr<ReadResult> StoredDataset::ReadThroughCache(const ShardInfo& info, uint32_t first,
                                                           std::span<const Chunk> chunks,
                                                           const ReadBuffer& out,
                                                           const ReadContext& context) {
  const uint64_t start = chunks.front().offset;
  ReadResult result{.bytes = chunks.back().end() - start, .file_bytes = info.bytes};
  if (!cache_) return ReadOrigin(info.name, start, result.bytes, out, context);

  const std::vector<bool> cached = cache_->Load(info, first, chunks, out.get());
  for (size_t begin = 0, end = 0; begin < chunks.size(); begin = end) {
    while (end < chunks.size() && cached[end] == cached[begin]) ++end;
    const uint64_t offset = chunks[begin].offset, size = chunks[end - 1].end() - offset;
    if (cached[begin] || size == 0) {
      if (context.traffic != nullptr) context.traffic->cache_bytes += size;
      continue;
    }
    const ReadBuffer place = Slice(out, offset - start);
    ASSIGN_OR_RETURN(const ReadResult read, ReadOrigin(info.name, offset, size, place, context));
    result.file_bytes = read.file_bytes;
    if (read.bytes < size) return ReadResult{offset - start + read.bytes, read.file_bytes};
    const auto intact = [&](const Chunk& chunk) {
      return ChunkIsIntact(chunk, {out.get() + (chunk.offset - start), chunk.bytes});
    };
    const auto damaged = std::find_if_not(chunks.begin() + begin, chunks.begin() + end, intact);
    cache_->Store(info, first + begin, {chunks.begin() + begin, damaged}, place.get());
  }
  return result;
}

absl::Status StoredDataset::CheckShardSize(size_t shard, uint64_t file_bytes) const {
  const uint64_t expected = manifest_.shards[shard].bytes;
  if (file_bytes == expected) return absl::OkStatus();
  return Damaged("the file %s at byte %d, but the manifest gives it %d bytes",
                 file_bytes < expected ? "is cut short" : "ends", file_bytes, expected);
}

}  // namespace shardpack
