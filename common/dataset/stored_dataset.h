#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/dataset/local_cache.h"
#include "common/format/column.h"
#include "common/format/index.h"
#include "common/format/manifest.h"
#include "common/storage/storage.h"

namespace shardpack {

class Origin;

struct DatasetOptions {
  StorageOptions storage;
  CacheOptions cache;
  Log log = LogToStderr;
};

struct Traffic {
  std::atomic<uint64_t> origin_bytes = 0, origin_requests = 0, cache_bytes = 0;
};

// Lets the caller of a read cancel it, count its traffic and limit its time.
struct ReadContext {
  std::stop_token stop;
  Traffic* traffic = nullptr;
  double most_seconds = kNoTimeLimit;  // For each request, if that is less than the storage's timeout.
};

// Chunks `first` up to, not including, `end`.
struct ChunkRun {
  uint32_t first = 0, end = 0;
};

// A read turns each wanted chunk into a sound one, unless it is damaged.
enum class ChunkState : uint8_t { kUnwanted, kWanted, kSound };

// Indexes are small, so latency dominates, and many are read at once.
inline constexpr int kIndexReadsAtOnce = 16;

// The source paths, as a column. No stored column can have this name.
inline constexpr const char* kPathColumn = "";

inline constexpr const char* kDamageRemedy =
    "; restore the file from a copy or pack again ('shardpack verify' lists all damage)";

// A dataset's manifest, and checked access to its files. Bytes that fail a check are fetched again before
// they are called damaged. Safe to call from many threads.
class StoredDataset {
 public:
  // Reads the manifest and nothing else.
  static absl::StatusOr<std::shared_ptr<StoredDataset>> Open(const std::string& location,
                                                             const DatasetOptions& options = {});
  std::string Location() const;  // On the Hub, it names the commit that was opened.
  // The names of the splits at `location`; NotFound if it has none.
  static absl::StatusOr<std::vector<std::string>> ListSplits(const std::string& location,
                                                             const DatasetOptions& options = {});

  // The same dataset with connections, descriptors and locks of its own, for a forked child.
  absl::StatusOr<std::shared_ptr<StoredDataset>> Reopen() const;
  ~StoredDataset();

  const Manifest& manifest() const { return manifest_; }
  uint64_t samples() const { return first_ids_.back(); }
  uint64_t first_id(size_t shard) const { return first_ids_[shard]; }
  size_t ShardOf(uint64_t id) const;
  Storage& storage() const;
  std::string DescribeShard(size_t shard) const { return storage().Describe(manifest_.shards[shard].name); }

  bool is_remote() const;

  // Runs `task` for each shard, on many at once if they have few samples, and on few if they have many.
  absl::Status ForEachShard(const std::function<absl::Status(size_t shard)>& task) const;

  // Loads a shard's index. Recently used ones stay in memory.
  absl::StatusOr<std::shared_ptr<const ShardIndex>> Index(size_t shard, const ReadContext& context = {}) {
    return WholeIndex(shard, /*with_outline=*/false, context);
  }
  // For random access. These read a shard's index once, and after it has left memory only a small part of it.
  absl::StatusOr<std::shared_ptr<const ShardIndex>> IndexAround(size_t shard, uint32_t sample,
                                                                const ReadContext& context = {});
  absl::StatusOr<std::string> SourcePath(size_t shard, uint32_t sample);

  // A removed sample has the label kRemoved, and an empty path.
  absl::StatusOr<std::vector<int32_t>> Labels(size_t shard);
  absl::StatusOr<std::vector<std::string>> SourcePaths(size_t shard, const ReadContext& context = {});
  absl::StatusOr<std::vector<ImageFacts>> Images(size_t shard);
  // Checks every section of a shard's index, including those that this version does not know.
  absl::Status CheckIndex(size_t shard);

  // The built-in columns, and then the stored ones.
  std::vector<ColumnInfo> Columns() const;
  // One of those, or "class". The error lists the columns.
  absl::StatusOr<ColumnInfo> ColumnNamed(std::string_view name) const;
  absl::StatusOr<Column> ReadColumn(size_t shard, const ColumnInfo& column, const ReadContext& context = {});
  // The same, but recently used ones stay in memory. It takes kPathColumn too, and gives nulls for a column
  // that the dataset lacks.
  absl::StatusOr<std::shared_ptr<const Column>> KeptColumn(size_t shard, const std::string& name,
                                                           const ReadContext& context);
  absl::StatusOr<std::vector<Column>> ReadWholeColumn(const ColumnInfo& column);  // By shard.
  // What the shard's column file holds, or `only` one column of it. It lacks those with nothing but nulls.
  absl::StatusOr<ColumnSet> ReadStoredColumns(size_t shard,
                                              std::optional<std::string_view> only = std::nullopt,
                                              const ReadContext& context = {});
  // 0 for a sample without an image. If the index is one of release 1.0, this reads the whole shard.
  absl::StatusOr<std::vector<uint64_t>> ContentHashes(size_t shard);
  // Empty if the index has none.
  absl::StatusOr<std::vector<uint64_t>> IndexedContentHashes(size_t shard);

  // Reads a run of chunks. Damage is no error: it shows in `states`, which has one for each chunk, and in the
  // result's sizes. Without `states`, all chunks are wanted, and the caller must check them again.
  absl::StatusOr<ReadResult> ReadChunks(size_t shard, const ShardIndex& index, ChunkRun run,
                                        const ReadBuffer& out, const ReadContext& context,
                                        std::span<ChunkState> states = {});

  // Reads and checks the seek points of samples `first` up to `end`. The results point into `buffer`. The
  // index must have seek points.
  absl::StatusOr<std::vector<std::string_view>> ReadSeekPoints(size_t shard, const ShardIndex& index,
                                                               uint32_t first, uint32_t end,
                                                               ReadBuffer& buffer,
                                                               const ReadContext& context);
  // Like ReadSeekPoints, but a failure is logged and gives an empty result, since a reader can do without.
  std::vector<std::string_view> SeekPoints(size_t shard, const ShardIndex& index, uint32_t first,
                                           uint32_t end, ReadBuffer& buffer, ReadContext context);

  bool has_cache() const { return cache_ != nullptr; }

  // Damaged unless the shard's file has the size that the manifest gives.
  absl::Status CheckShardSize(size_t shard, uint64_t file_bytes) const;

 private:
  StoredDataset(std::unique_ptr<Origin> origin, Manifest manifest, uint64_t number);

  // Returns the size of the file. `first` is the number of chunks[0] in it.
  absl::StatusOr<uint64_t> ReadThroughCache(const ShardInfo& file, uint32_t first,
                                            std::span<const Chunk> chunks, std::span<ChunkState> states,
                                            const ReadBuffer& out, const ReadContext& context);
  template <typename T, typename Read>
  absl::StatusOr<T> FetchFromIndex(size_t shard, const ReadContext& context, const Read& read);
  absl::StatusOr<std::string> ReadWholeIndex(size_t shard, const ReadContext& context);
  absl::StatusOr<std::vector<SectionBytes>> ReadSections(size_t shard, const std::vector<Section>& sections,
                                                         const ReadContext& context);
  absl::StatusOr<std::string> ReadPiece(size_t shard, const IndexPiece& piece, const ReadContext& context);
  absl::StatusOr<std::shared_ptr<const ShardIndex>> WholeIndex(size_t shard, bool with_outline,
                                                               const ReadContext& context);
  absl::StatusOr<std::shared_ptr<const ShardIndex>> LoadIndex(size_t shard, bool with_outline,
                                                              const ReadContext& context);
  template <typename T>
  absl::StatusOr<T> InIndex(size_t shard, absl::StatusOr<T> result) const;

  const std::unique_ptr<Origin> origin_;
  // Names the dataset in IndexMemory. A forked child keeps it, and so the indexes that its parent loaded.
  const uint64_t number_;
  const Manifest manifest_;
  std::vector<uint64_t> first_ids_;  // One more than there are shards.
  std::unique_ptr<LocalCache> cache_;

  std::mutex mutex_;
  std::condition_variable_any loaded_;
  std::set<size_t> loading_;
  struct Pause {
    double seconds = 0, until = 0;
  };
  std::map<size_t, Pause> seek_pauses_;  // Of the shards whose seek points could not be read last time.
  double all_seeks_paused_until_ = 0;
  std::set<absl::StatusCode> logged_seek_faults_;
  std::atomic_flag logged_scan_;
};

}  // namespace shardpack
