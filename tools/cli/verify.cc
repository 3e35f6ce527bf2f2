#include <mutex>

#include "common/base/cores.h"
#include "common/base/parallel.h"
#include "common/format/chunks.h"
#include "tools/cli/dataset_arguments.h"
#include "tools/cli/progress_bar.h"

namespace shardpack::cli {
namespace {

constexpr uint64_t kReadBytes = 16 * kMiB;
constexpr uint32_t kRecordsPerRead = 4096;
constexpr size_t kFaultsShownForAShard = 10;

// Names the samples that lie in a chunk.
std::string SamplesIn(const StoredDataset& dataset, size_t shard, const ShardIndex& index, uint32_t chunk) {
  const auto first_where = [&](auto condition) {
    uint32_t low = 0;
    for (uint32_t high = index.samples(); low < high;) {
      const uint32_t middle = low + (high - low) / 2;
      uint32_t next = middle;  // A removed sample has no members, so the one after it stands in.
      while (next < high && index.label(next) == kRemoved) ++next;
      next == high || condition(index.Members(next)) ? high = middle : low = next + 1;
    }
    return dataset.first_id(shard) + low;
  };
  const uint64_t begin = first_where([&](const auto& members) { return members.back().chunk >= chunk; });
  const uint64_t end = first_where([&](const auto& members) { return members.front().chunk > chunk; });
  if (begin >= end) return "no sample is lost";
  return end - begin == 1 ? absl::StrFormat("sample %d", begin)
                          : absl::StrFormat("samples %d to %d", begin, end - 1);
}

// Damage goes to `faults`. The result is a failure that keeps the check from going on in this shard.
absl::Status VerifyShard(StoredDataset& dataset, size_t shard, std::vector<std::string>& faults,
                         const std::function<void(uint64_t)>& advance) {
  RETURN_IF_ERROR(dataset.CheckIndex(shard));
  RETURN_IF_ERROR(dataset.SourcePaths(shard).status());
  RETURN_IF_ERROR(dataset.Images(shard).status());
  RETURN_IF_ERROR(dataset.IndexedContentHashes(shard).status());
  if (absl::Status columns = dataset.ReadStoredColumns(shard).status(); !columns.ok()) {
    if (!Damaged.Matches(columns) && !NotFound.Matches(columns)) return columns;
    faults.push_back(Message(columns));
  }
  ASSIGN_OR_RETURN(const auto index, dataset.Index(shard));
  const std::vector<Chunk>& chunks = index->chunks();
  const auto report = [&](const absl::Status& fault, uint32_t chunk) {
    faults.push_back(absl::StrFormat("%s is damaged: %s (%s)", dataset.DescribeShard(shard), fault.message(),
                                     SamplesIn(dataset, shard, *index, chunk)));
  };
  for (uint32_t first = 0; index->has_seek_points() && first < index->samples(); first += kRecordsPerRead) {
    ReadBuffer buffer;
    absl::Status status = dataset
                              .ReadSeekPoints(shard, *index, first,
                                              std::min(first + kRecordsPerRead, index->samples()), buffer, {})
                              .status();
    if (status.ok()) continue;
    if (!Damaged.Matches(status) && !NotFound.Matches(status)) return status;
    faults.push_back(Message(status) + " (no sample is lost, but decoding is slower)");
    break;
  }
  ChunkDecoder decoder;
  const ReadBuffer usual = NewReadBuffer(kReadBytes);
  for (ChunkRun run; run.end < chunks.size(); run.first = run.end) {
    const uint64_t start = chunks[run.end++].offset;
    while (run.end < chunks.size() && chunks[run.end].end() - start <= kReadBytes) ++run.end;
    const uint64_t size = chunks[run.end - 1].end() - start;
    const ReadBuffer buffer = size <= kReadBytes ? usual : NewReadBuffer(size);
    ASSIGN_OR_RETURN(const ReadResult read, dataset.ReadChunks(shard, *index, run, buffer, {}));
    for (uint32_t i = run.first; i < run.end && chunks[i].end() - start <= read.bytes; ++i) {
      const auto tar = decoder.Open(chunks[i], {buffer.get() + (chunks[i].offset - start), chunks[i].bytes},
                                    dataset.manifest().shards[shard].compression());
      if (!tar.ok()) report(tar.status(), i);
    }
    advance(size);
    if (read.bytes < size || run.end == chunks.size()) {
      return Annotate(dataset.CheckShardSize(shard, read.file_bytes),
                      dataset.DescribeShard(shard) + " is damaged: ");
    }
  }
  return absl::OkStatus();
}

absl::Status VerifyDataset(StoredDataset& dataset) {
  const Manifest& manifest = dataset.manifest();
  const uint64_t total = manifest.bytes();
  std::mutex mutex;
  ProgressBar bar("MB");
  uint64_t done = 0, damaged = 0;
  const auto advance = [&](uint64_t bytes) {
    const std::lock_guard lock(mutex);
    done += bytes;
    if (done < total) bar.Update(done / 1'000'000, total / 1'000'000 + 1, done);
  };
  RETURN_IF_ERROR(ParallelFor(manifest.shards.size(), std::clamp(UsableCores(), 4, 8), [&](size_t shard) {
    std::vector<std::string> faults;
    const absl::Status status = VerifyShard(dataset, shard, faults, advance);
    if (faults.size() > kFaultsShownForAShard) {
      faults[kFaultsShownForAShard] =
          absl::StrFormat("%s has %s", dataset.DescribeShard(shard),
                          Quantity(faults.size() - kFaultsShownForAShard, "more damaged chunk"));
      faults.resize(kFaultsShownForAShard + 1);
    }
    const bool is_damage = Damaged.Matches(status) || NotFound.Matches(status);
    if (is_damage) faults.push_back(Message(status));
    const std::lock_guard lock(mutex);
    for (const std::string& fault : faults) bar.Log(fault);
    damaged += !faults.empty();
    return is_damage ? absl::OkStatus() : status;
  }));
  bar.Erase();
  if (damaged > 0) {
    return Damaged("%s has damage in %d of its %s; restore the files above from a copy, or pack again",
                   dataset.storage().Describe(""), damaged, Quantity(manifest.shards.size(), "shard"));
  }
  Print("%s: OK, %s in %s, %s\n", dataset.storage().Describe(""), Quantity(manifest.present(), "sample"),
        Quantity(manifest.shards.size(), "shard"), FormatSize(total));
  return absl::OkStatus();
}

}  // namespace

Command VerifyCommand() {
  const auto arguments = std::make_shared<DatasetArguments>();
  Command command{"verify", "Check every byte of a dataset, and say where any damage is",
                  "It reads the storage itself, never a cache.\n\nExample: shardpack verify out/"};
  arguments->Declare(command, "The folder or URL of a dataset or of its splits");
  command.names_elsewhere = {"check", "validate"};
  command.run = [arguments] {
    return arguments->ForEachDataset(
        [](const std::string&, StoredDataset& dataset) { return VerifyDataset(dataset); });
  };
  return command;
}

}  // namespace shardpack::cli
