// The part of StoredDataset that reads chunks.
#include <algorithm>

#include "common/dataset/origin.h"
#include "common/dataset/stored_dataset.h"
#include "common/format/chunks.h"

namespace shardpack {
namespace {

// Fetches adjacent chunks into a buffer. Later attempts ask only for those that are still wanted.
class ChunkFetch {
 public:
  ChunkFetch(const ShardInfo& file, std::span<const Chunk> chunks, std::span<ChunkState> states,
             ReadBuffer out)
      : file_(file), chunks_(chunks), states_(states), out_(std::move(out)) {}

  // Returns the file's size. Damage is no error: it leaves chunks wanted, or gives another size.
  absl::StatusOr<uint64_t> Run(Origin& origin, const ReadContext& context) {
    const absl::Status status = origin.Fetch(file_.name, file_.bytes, context,
                                             [this](Origin::Attempt& attempt) { return Try(attempt); });
    if (status.ok() || (Damaged.Matches(status) && file_bytes_)) return *file_bytes_;
    return status;
  }

 private:
  absl::Status Try(Origin::Attempt& attempt) {
    size_t begin = 0, end = chunks_.size();
    const bool is_first = !std::exchange(tried_, true);
    while (!is_first && end > 1 && states_[end - 1] != ChunkState::kWanted) --end;
    while (!is_first && begin + 1 < end && states_[begin] != ChunkState::kWanted) ++begin;
    const uint64_t start = chunks_[begin].offset,
                   size = std::max<uint64_t>(1, chunks_[end - 1].end() - start);
    // Another wrong reply must not spoil the sound chunks between the wanted ones.
    const ReadBuffer buffer = is_first ? out_ : NewReadBuffer(size);
    file_bytes_.reset();
    ASSIGN_OR_RETURN(const ReadResult read, attempt.Read(start, size, buffer));
    file_bytes_ = read.file_bytes;

    bool sound = read.file_bytes == file_.bytes;
    for (size_t i = begin; i < end; ++i) {
      const Chunk& chunk = chunks_[i];
      if (states_[i] != ChunkState::kWanted) continue;
      if (chunk.end() - start <= read.bytes) {
        const std::string_view bytes(buffer.get() + (chunk.offset - start), chunk.bytes);
        if (!is_first) std::ranges::copy(bytes, out_.get() + (chunk.offset - chunks_.front().offset));
        if (ChunkIsIntact(chunk, bytes)) {
          states_[i] = ChunkState::kSound;
        } else {
          attempt.Note(bytes);
        }
      }
      sound = sound && states_[i] == ChunkState::kSound;
    }
    return sound ? absl::OkStatus() : Damaged("it fails its checks");
  }

  const ShardInfo& file_;
  const std::span<const Chunk> chunks_;
  const std::span<ChunkState> states_;
  const ReadBuffer out_;
  bool tried_ = false;
  std::optional<uint64_t> file_bytes_;  // According to the last reply.
};

// The end of the run of equal values that starts at `begin`.
template <typename Values>
size_t EndOfRun(const Values& values, size_t begin) {
  size_t end = begin;
  while (end < values.size() && values[end] == values[begin]) ++end;
  return end;
}

}  // namespace

absl::StatusOr<ReadResult> StoredDataset::ReadChunks(size_t shard, const ShardIndex& index, ChunkRun run,
                                                     const ReadBuffer& out, const ReadContext& context,
                                                     std::span<ChunkState> states) {
  const auto chunks = std::span(index.chunks()).subspan(run.first, run.end - run.first);
  std::vector<ChunkState> all(states.empty() ? chunks.size() : 0, ChunkState::kWanted);
  const absl::StatusOr<uint64_t> file_bytes =
      ReadThroughCache(manifest_.shards[shard], index.first_chunk() + run.first, chunks,
                       states.empty() ? std::span(all) : states, out, context);
  if (!file_bytes.ok())
    return origin_->OrReplaced(manifest_.shards[shard].name, file_bytes.status(), context);
  const uint64_t start = chunks.front().offset;
  return ReadResult{std::clamp(*file_bytes, start, chunks.back().end()) - start, *file_bytes};
}

absl::StatusOr<uint64_t> StoredDataset::ReadThroughCache(const ShardInfo& file, uint32_t first,
                                                         std::span<const Chunk> chunks,
                                                         std::span<ChunkState> states, const ReadBuffer& out,
                                                         const ReadContext& context) {
  if (!cache_) return ChunkFetch(file, chunks, states, out).Run(*origin_, context);

  uint64_t file_bytes = file.bytes;
  const std::vector<bool> cached = cache_->Load(file, first, chunks, out.get());
  for (size_t begin = 0, end = 0; begin < chunks.size(); begin = end) {
    end = EndOfRun(cached, begin);
    const auto part = chunks.subspan(begin, end - begin);
    const auto part_states = states.subspan(begin, end - begin);
    const uint64_t size = part.back().end() - part.front().offset;
    if (cached[begin] || size == 0) {
      std::ranges::fill(part_states, ChunkState::kSound);
      if (context.traffic != nullptr) context.traffic->cache_bytes += size;
      continue;
    }
    std::ranges::fill(part_states, ChunkState::kWanted);  // The cache wants them all.
    const auto place = [&](const Chunk& chunk) { return Slice(out, chunk.offset - chunks.front().offset); };
    ASSIGN_OR_RETURN(file_bytes,
                     ChunkFetch(file, part, part_states, place(part.front())).Run(*origin_, context));
    for (size_t from = 0, to = 0; from < part.size(); from = to) {
      to = EndOfRun(part_states, from);
      if (part_states[from] == ChunkState::kSound)
        cache_->Store(file, first + begin + from, part.subspan(from, to - from), place(part[from]).get());
    }
  }
  return file_bytes;
}

absl::Status StoredDataset::CheckShardSize(size_t shard, uint64_t file_bytes) const {
  const uint64_t expected = manifest_.shards[shard].bytes;
  if (file_bytes == expected) return absl::OkStatus();
  return Damaged("the file %s at byte %d, but the manifest gives it %d bytes",
                 file_bytes < expected ? "is cut short" : "ends", file_bytes, expected);
}

}  // namespace shardpack
