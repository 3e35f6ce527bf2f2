#include "common/dataset/sample_reads.h"

#include <algorithm>

#include "common/base/units.h"
#include "common/format/seek_records.h"

namespace shardpack {
namespace {

// About what a disk reads in the time of one seek.
constexpr uint64_t kMaxGapBytes = kMiB;
// About what an SSD reads in the time of one request.
constexpr uint64_t kFreeGapBytes = 64 * kKiB;

// The longest gap that may be read, such that the shorter gaps add up to no more than the samples themselves.
uint64_t LongestGapInBudget(const std::vector<SampleRead::Wanted>& samples,
                            const std::vector<Chunk>& chunks) {
  std::vector<uint64_t> gaps;
  uint64_t budget = 0, end = 0;
  for (const SampleRead::Wanted& sample : samples) {
    for (const Member& member : sample.members) {
      const uint64_t start = std::max(end, chunks[member.chunk].offset);
      if (end != 0 && start > end) gaps.push_back(start - end);
      end = chunks[member.chunk].end();
      budget += end - start;
    }
  }
  std::ranges::sort(gaps);
  for (const uint64_t gap : gaps) {
    if (gap > budget) return std::max(kFreeGapBytes, gap - 1);
    budget -= gap;
  }
  return UINT64_MAX;
}

// Walks a fetched read's chunks in order.
class ChunkWalker {
 public:
  ChunkWalker(const StoredDataset& dataset, const SampleRead& read, ChunkDecoder& decoder)
      : dataset_(dataset), read_(read), chunks_(read.index->chunks()), decoder_(decoder) {}

  // With `room`, the member's whole chunk is decompressed there.
  absl::StatusOr<std::string_view> Data(const Member& member, char* room) {
    const Chunk& chunk = chunks_[member.chunk];
    if (&chunk != open_chunk_ || room != nullptr) {
      open_chunk_ = room == nullptr ? &chunk : nullptr;
      for (; member.chunk >= read_.runs[run_].end; ++run_) {
        run_start_ += chunks_[read_.runs[run_].end - 1].end() - chunks_[read_.runs[run_].first].offset;
      }
      const uint64_t start = run_start_ + chunk.offset - chunks_[read_.runs[run_].first].offset;
      if (read_.states[member.chunk - read_.runs.front().first] == ChunkState::kSound) {
        tar_ = decoder_.OpenIntact(chunk, {read_.buffer.get() + start, chunk.bytes},
                                   dataset_.manifest().shards[read_.shard].compression(), room);
      } else if (chunk.end() > read_.file_bytes) {
        tar_ = Damaged("the file is cut short at byte %d, before byte %d", read_.file_bytes, chunk.end());
      } else {
        tar_ = Damaged("bytes %d to %d fail their checksum", chunk.offset, chunk.end());
      }
    }
    RETURN_IF_ERROR(tar_.status());
    return tar_->substr(member.tar_offset - chunk.tar_offset, member.bytes);
  }

 private:
  const StoredDataset& dataset_;
  const SampleRead& read_;
  const std::vector<Chunk>& chunks_;
  ChunkDecoder& decoder_;
  size_t run_ = 0;
  uint64_t run_start_ = 0;  // In the buffer.
  const Chunk* open_chunk_ = nullptr;
  absl::StatusOr<std::string_view> tar_;
};

// The size of the sample's one chunk, if that is compressed and is hardly more than the sample. Otherwise 0.
// Such a chunk is decompressed into the sample's own memory, which saves a copy.
uint64_t OwnChunkBytes(const SampleRead::Wanted& wanted, const ShardIndex& index) {
  if (wanted.members.size() != 1) return 0;
  const Chunk& chunk = index.chunks()[wanted.members[0].chunk];
  return chunk.bytes != chunk.tar_bytes && wanted.members[0].bytes > chunk.tar_bytes / 16 * 15
             ? chunk.tar_bytes
             : 0;
}

absl::StatusOr<LoadedSample> CopyOut(const SampleRead::Wanted& wanted, const ShardIndex& index, uint64_t id,
                                     std::unique_ptr<char[]> block, ChunkWalker& walker) {
  LoadedSample sample{
      .id = id, .label = index.label(wanted.sample), .pictures = wanted.pictures, .cells = wanted.cells};
  sample.bytes = std::move(block);
  sample.fields.reserve(wanted.members.size());
  const uint64_t in_place = OwnChunkBytes(wanted, index);
  auto keep = [next = sample.bytes.get() + in_place](std::string_view bytes) mutable {
    return std::string_view(std::exchange(next, std::ranges::copy(bytes, next).out), bytes.size());
  };
  for (const Member& member : wanted.members) {
    ASSIGN_OR_RETURN(const std::string_view data,
                     walker.Data(member, in_place > 0 ? sample.bytes.get() : nullptr));
    const std::string_view record =
        wanted.seek_points.empty() ? "" : wanted.seek_points[sample.fields.size()];
    sample.fields.push_back({index.fields()[member.field], in_place > 0 ? data : keep(data), keep(record)});
  }
  return sample;
}

}  // namespace

std::vector<SampleRead> PlanReads(size_t shard, const std::shared_ptr<const ShardIndex>& index,
                                  std::span<const uint32_t> samples, const FieldChoice& choice,
                                  uint64_t max_bytes, Gaps gaps,
                                  std::span<const std::vector<uint64_t>> seeds) {
  const std::vector<Chunk>& chunks = index->chunks();
  const MemberChooser chooser(*index, choice);
  std::vector<SampleRead::Wanted> all;
  all.reserve(samples.size());
  for (size_t i = 0; i < samples.size(); ++i)
    all.push_back(
        {chooser.Choose(samples[i], seeds.empty() ? std::span<const uint64_t>() : seeds[i]), samples[i]});
  uint64_t max_gap = chunks.empty() || choice.frames ? 0 : std::min(kMaxGapBytes, chunks.back().end() / 4);
  if (gaps == Gaps::kWithinBudget) max_gap = std::min(max_gap, LongestGapInBudget(all, chunks));

  // First group the samples into sweeps: ranges of the shard that are worth reading without a seek.
  struct Sweep {
    std::vector<SampleRead::Wanted> samples;
    uint64_t start = 0, end = 0;
  };
  std::vector<Sweep> sweeps(1);
  for (SampleRead::Wanted& wanted : all) {
    const std::vector<Member>& members = wanted.members;
    if (!members.empty()) {
      const uint64_t start = chunks[members.front().chunk].offset;
      if (sweeps.back().end != 0 && start > sweeps.back().end + max_gap) sweeps.emplace_back();
      if (sweeps.back().end == 0) sweeps.back().start = start;
      sweeps.back().end = chunks[members.back().chunk].end();
    }
    sweeps.back().samples.push_back(std::move(wanted));
  }

  std::vector<SampleRead> reads;
  for (Sweep& sweep : sweeps) {
    const uint64_t length = std::max<uint64_t>(1, sweep.end - sweep.start);
    const uint64_t share = CeilDiv(length, CeilDiv(length, max_bytes));
    reads.push_back({.shard = shard, .index = index});
    for (SampleRead::Wanted& wanted : sweep.samples) {
      const bool needs_new_chunk = !wanted.members.empty() && !reads.back().runs.empty() &&
                                   wanted.members.front().chunk >= reads.back().runs.back().end;
      if (needs_new_chunk && reads.back().bytes >= share) reads.push_back({.shard = shard, .index = index});
      SampleRead& read = reads.back();
      for (const Member& member : wanted.members) {
        const bool skips_members =
            &member != wanted.members.data() &&
            chunks[member.chunk].offset > chunks[read.runs.back().end - 1].end() + max_gap;
        if (read.runs.empty() || skips_members) read.runs.push_back({member.chunk, member.chunk});
        for (ChunkRun& run = read.runs.back(); run.end <= member.chunk; ++run.end)
          read.bytes += chunks[run.end].bytes;
      }
      read.samples.push_back(std::move(wanted));
    }
  }
  return reads;
}

absl::Status AddCells(StoredDataset& dataset, std::span<SampleRead> reads, const FieldChoice& choice,
                      const ReadContext& context) {
  for (const std::string& name : choice.columns) {
    ASSIGN_OR_RETURN(const auto column, dataset.KeptColumn(reads.front().shard, name, context));
    for (SampleRead& read : reads) {
      for (SampleRead::Wanted& wanted : read.samples) wanted.cells.push_back(column->At(wanted.sample));
    }
  }
  return absl::OkStatus();
}

absl::Status Fetch(StoredDataset& dataset, SampleRead& read, ReadBuffer buffer, const ReadContext& context) {
  const std::vector<Chunk>& chunks = read.index->chunks();
  read.buffer = std::move(buffer);
  read.file_bytes = dataset.manifest().shards[read.shard].bytes;
  if (read.runs.empty()) return absl::OkStatus();
  const uint32_t first = read.runs.front().first;
  read.states.assign(read.runs.back().end - first, ChunkState::kUnwanted);
  for (const SampleRead::Wanted& wanted : read.samples) {
    for (const Member& member : wanted.members) read.states[member.chunk - first] = ChunkState::kWanted;
  }
  uint64_t filled = 0;
  for (const ChunkRun run : read.runs) {
    ASSIGN_OR_RETURN(
        const ReadResult got,
        dataset.ReadChunks(read.shard, *read.index, run, Slice(read.buffer, filled), context,
                           std::span(read.states).subspan(run.first - first, run.end - run.first)));
    filled += got.bytes;
    read.file_bytes = got.file_bytes;
    if (got.file_bytes < chunks[run.end - 1].end()) break;
  }
  return absl::OkStatus();
}

void FetchSeekPoints(StoredDataset& dataset, SampleRead& read, const ReadContext& context) {
  if (!read.index->has_seek_points()) return;
  const uint32_t first = read.samples.front().sample, last = read.samples.back().sample;
  // An entry serves the whole sample, so it is not worth reading for a caption or a sliver of a clip.
  if (read.index->SeekRecord(last).end() - read.index->SeekRecord(first).offset > read.bytes) return;
  const std::vector<std::string_view> records =
      dataset.SeekPoints(read.shard, *read.index, first, last + 1, read.seek_buffer, context);
  if (records.empty()) return;
  for (SampleRead::Wanted& wanted : read.samples) {
    for (int i = 0; i < std::ssize(wanted.members); ++i) {
      wanted.seek_points.push_back(FindSeekRecord(records[wanted.sample - first],
                                                  read.index->fields()[wanted.members[i].field],
                                                  i == wanted.pictures.main_image));
    }
  }
}

uint64_t UnpackedBytes(const SampleRead::Wanted& wanted, const ShardIndex& index) {
  uint64_t bytes = 0;
  for (const Member& member : wanted.members) bytes += member.bytes;
  return std::max(bytes, OwnChunkBytes(wanted, index));
}

SampleBlocks AllocateSamples(const SampleRead& read) {
  SampleBlocks blocks;
  blocks.reserve(read.samples.size());
  for (const SampleRead::Wanted& wanted : read.samples) {
    size_t size = UnpackedBytes(wanted, *read.index);
    for (const std::string_view record : wanted.seek_points) size += record.size();
    blocks.emplace_back(new char[size]);
  }
  return blocks;
}

std::vector<absl::StatusOr<LoadedSample>> Unpack(const StoredDataset& dataset, const SampleRead& read,
                                                 SampleBlocks blocks, bool salvage, ChunkDecoder& decoder) {
  const absl::Status size = salvage ? absl::OkStatus() : dataset.CheckShardSize(read.shard, read.file_bytes);
  ChunkWalker walker(dataset, read, decoder);
  std::vector<absl::StatusOr<LoadedSample>> samples;
  samples.reserve(read.samples.size());
  for (const SampleRead::Wanted& wanted : read.samples) {
    const uint64_t id = dataset.first_id(read.shard) + wanted.sample;
    std::unique_ptr<char[]>& block = blocks[samples.size()];
    samples.push_back(size.ok() ? CopyOut(wanted, *read.index, id, std::move(block), walker) : size);
    if (!samples.back().ok()) {
      samples.back() =
          Annotate(samples.back().status(),
                   absl::StrFormat("cannot read sample %d from %s: ", id, dataset.DescribeShard(read.shard)),
                   kDamageRemedy);
    }
  }
  return samples;
}

absl::StatusOr<LoadedSample> LoadSample(StoredDataset& dataset, uint64_t id, const FieldChoice& choice,
                                        bool salvage, const ReadContext& context, uint64_t seed) {
  const size_t shard = dataset.ShardOf(id);
  const uint32_t sample[] = {static_cast<uint32_t>(id - dataset.first_id(shard))};
  ASSIGN_OR_RETURN(const auto index, dataset.IndexAround(shard, sample[0], context));
  const std::vector<uint64_t> seeds[] = {{seed}};
  SampleRead read =
      std::move(PlanReads(shard, index, sample, choice, UINT64_MAX, Gaps::kAllShortOnes, seeds).front());
  RETURN_IF_ERROR(AddCells(dataset, {&read, 1}, choice, context));
  RETURN_IF_ERROR(Fetch(dataset, read, NewReadBuffer(read.bytes), context));
  ChunkDecoder decoder;
  return std::move(Unpack(dataset, read, AllocateSamples(read), salvage, decoder).front());
}

}  // namespace shardpack
