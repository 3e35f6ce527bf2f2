// Plans the reads for a list of samples, fetches them, and unpacks the bytes into checked samples.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/dataset/field_choice.h"
#include "common/dataset/stored_dataset.h"
#include "common/format/chunks.h"

namespace shardpack {

struct LoadedSample {
  struct Field {
    std::string name;
    std::string_view data;
    std::string_view seek_points;  // If it has any, and they were fetched.
  };

  uint64_t id = 0;
  int32_t label = kNoLabel;
  std::vector<Field> fields;
  Pictures pictures;
  std::unique_ptr<char[]> bytes;  // Owns the memory that the views above point into.
  std::vector<Cell> cells;        // One for each of FieldChoice::columns.
};

// Some of a shard's samples, and the chunks that hold them.
struct SampleRead {
  struct Wanted : ChosenMembers {
    uint32_t sample = 0;
    std::vector<std::string_view> seek_points;  // In seek_buffer, for each member or for none.
    std::vector<Cell> cells;
  };

  size_t shard = 0;
  std::shared_ptr<const ShardIndex> index;
  std::vector<Wanted> samples;
  std::vector<ChunkRun> runs;
  uint64_t bytes = 0;  // Of all the runs.

  // Set by Fetch.
  ReadBuffer buffer, seek_buffer;
  std::vector<ChunkState> states;  // Of each chunk from the first run's first to the last run's last.
  uint64_t file_bytes = 0;
};

// Which gaps are worth reading. A request to a server costs as much as a long gap. On a local disk, reading
// more gaps than samples would waste its bandwidth and the page cache.
enum class Gaps { kAllShortOnes, kWithinBudget };

// Groups `samples`, ascending and distinct, into reads of about equal size and, where samples allow,
// at most `max_bytes`. Short gaps between samples are read too, since that is quicker than seeking.
// With FieldChoice::frames, `seeds` has those of each sample's deliveries, and no gap is read.
std::vector<SampleRead> PlanReads(size_t shard, const std::shared_ptr<const ShardIndex>& index,
                                  std::span<const uint32_t> samples, const FieldChoice& choice,
                                  uint64_t max_bytes, Gaps gaps,
                                  std::span<const std::vector<uint64_t>> seeds = {});

// Gives the samples their cells. A shard's column is read once, however many samples need it.
absl::Status AddCells(StoredDataset& dataset, std::span<SampleRead> reads, const FieldChoice& choice,
                      const ReadContext& context);

// Reads and checks the chunks, and fetches again those that fail. `buffer` holds at least read.bytes.
absl::Status Fetch(StoredDataset& dataset, SampleRead& read, ReadBuffer buffer, const ReadContext& context);

// Adds the seek points of the samples' images, where they have any that can be read.
void FetchSeekPoints(StoredDataset& dataset, SampleRead& read, const ReadContext& context);

// What a sample takes in memory, without its seek points.
uint64_t UnpackedBytes(const SampleRead::Wanted& wanted, const ShardIndex& index);

// One allocation for each of read.samples, so that a shuffle window's memory is freed sample by sample.
using SampleBlocks = std::vector<std::unique_ptr<char[]>>;
SampleBlocks AllocateSamples(const SampleRead& read);

// One result for each of read.samples. A shard of the wrong size fails them all, unless `salvage` is set.
std::vector<absl::StatusOr<LoadedSample>> Unpack(const StoredDataset& dataset, const SampleRead& read,
                                                 SampleBlocks blocks, bool salvage, ChunkDecoder& decoder);

// Plans, fetches and unpacks one sample.
absl::StatusOr<LoadedSample> LoadSample(StoredDataset& dataset, uint64_t id, const FieldChoice& choice,
                                        bool salvage, const ReadContext& context = {}, uint64_t seed = 0);

}  // namespace shardpack
