#include "common/dataset/stored_dataset.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/dataset/index_memory.h"
#include "common/dataset/near_misses.h"
#include "common/dataset/origin.h"

namespace shardpack {
namespace {

template <typename T>
absl::StatusOr<T> ReadAndParse(Origin& origin, std::string_view file, uint64_t max_bytes,
                               absl::StatusOr<T> (*parse)(std::string_view)) {
  const std::string name(file);
  absl::StatusOr<T> parsed;
  RETURN_IF_ERROR(origin.Fetch(name, std::nullopt, {}, [&](Origin::Attempt& attempt) -> absl::Status {
    ASSIGN_OR_RETURN(const std::string text, attempt.ReadAll(max_bytes));
    parsed = parse(text);
    return Annotate(parsed.status(), origin.storage().Describe(name) + " cannot be used: ");
  }));
  return parsed;
}

absl::StatusOr<std::vector<std::string>> ReadSplits(Origin& origin) {
  return ReadAndParse(origin, kSplitsName, kMiB, ParseSplits);
}

absl::Status ExplainMissingManifest(const std::string& location, Origin& origin,
                                    const absl::Status& missing) {
  const Storage& storage = origin.storage();
  if (const auto splits = ReadSplits(origin); splits.ok()) {
    return NotFound("%s holds the splits %s; open one of them, such as %s", storage.Describe(""),
                    absl::StrJoin(*splits, ", "), storage.Describe(splits->front()));
  }
  if (const std::optional<std::string> cause = ExplainNearMiss(location))
    return NotFound("%s is not a dataset, since %s", storage.Describe(""), *cause);
  return NotFound("%s is not a dataset, or its pack did not finish ('shardpack build' makes one): %s",
                  storage.Describe(""), missing.message());
}

}  // namespace

absl::StatusOr<std::shared_ptr<StoredDataset>> StoredDataset::Open(const std::string& location,
                                                                   const DatasetOptions& options) {
  static std::atomic<uint64_t> opened = 0;
  ASSIGN_OR_RETURN(std::unique_ptr<Origin> origin, Origin::Open(location, options));
  absl::StatusOr<Manifest> manifest = ReadAndParse(*origin, kManifestName, kMaxManifestBytes, ParseManifest);
  if (NotFound.Matches(manifest.status()))
    return ExplainMissingManifest(location, *origin, manifest.status());
  RETURN_IF_ERROR(manifest.status());
  return std::shared_ptr<StoredDataset>(new StoredDataset(std::move(origin), *std::move(manifest), ++opened));
}

absl::StatusOr<std::vector<std::string>> StoredDataset::ListSplits(const std::string& location,
                                                                   const DatasetOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Origin> origin, Origin::Open(location, options));
  return ReadSplits(*origin);
}

absl::StatusOr<std::shared_ptr<StoredDataset>> StoredDataset::Reopen() const {
  ASSIGN_OR_RETURN(std::unique_ptr<Origin> origin, origin_->Reopen());
  return std::shared_ptr<StoredDataset>(new StoredDataset(std::move(origin), manifest_, number_));
}

std::string StoredDataset::Location() const { return origin_->Location(); }

StoredDataset::StoredDataset(std::unique_ptr<Origin> origin, Manifest manifest, uint64_t number)
    : origin_(std::move(origin)), number_(number), manifest_(std::move(manifest)), first_ids_{0} {
  for (const ShardInfo& shard : manifest_.shards) first_ids_.push_back(first_ids_.back() + shard.samples);
  origin_->Expect(manifest_);
  const DatasetOptions& options = origin_->options();
  if (options.cache.folder.empty()) return;
  if (constexpr uint64_t kLeastOfUse = 10'000; options.cache.bytes > 0 && options.cache.bytes < kLeastOfUse) {
    options.log(absl::StrFormat("warning: the cache's size is %d bytes; for gigabytes, write %dGB",
                                options.cache.bytes, options.cache.bytes));
  }
  auto cache = LocalCache::Open(options.cache, manifest_, options.log);
  if (cache.ok()) {
    cache_ = *std::move(cache);
  } else {
    // One node's full or missing scratch disk must not end the whole job.
    options.log(Message(cache.status()) + " (reading goes on without a cache)");
  }
}

StoredDataset::~StoredDataset() { IndexMemory::Drop(number_); }

Storage& StoredDataset::storage() const { return origin_->storage(); }

bool StoredDataset::is_remote() const { return origin_->is_remote(); }

absl::Status StoredDataset::ForEachShard(const std::function<absl::Status(size_t)>& task) const {
  constexpr uint64_t kSamplesInMemory = 2'000'000;
  uint64_t largest = 1;
  for (const ShardInfo& shard : manifest_.shards) largest = std::max(largest, shard.samples);
  return ParallelFor(manifest_.shards.size(),
                     std::clamp<uint64_t>(kSamplesInMemory / largest, 2, kIndexReadsAtOnce), task);
}

size_t StoredDataset::ShardOf(uint64_t id) const {
  return std::upper_bound(first_ids_.begin(), first_ids_.end(), id) - first_ids_.begin() - 1;
}

}  // namespace shardpack
