// What lets a pack resume: a receipt beside each finished shard.
#pragma once

#include <string>
#include <vector>

#include "packer/job/selection.h"
#include "packer/shard/chunk_stream.h"

namespace shardpack {

struct Receipt {
  uint64_t settings_hash = 0;        // Names the options and the list of samples.
  Manifest shard;                    // With its fields. Only the last receipt of a split can have no shard.
  Tally next, seen;                  // See ChunkStream::OnShard.
  std::vector<std::string> skipped;  // The lines for the samples that were left out on the way.
};

absl::Status WriteReceipt(const std::string& folder, size_t number, const Receipt& receipt);

struct ResumeCheck {
  const InputSplit& split;
  const Selection& selection;
  uint64_t settings_hash = 0;
  bool strict = false;
  std::string shown;  // The dataset's folder, for messages.
  Log log;
  std::stop_token stop;
};

// The leading receipts whose shards are whole and would come out the same again. All else in the folder is
// removed.
absl::StatusOr<std::vector<Receipt>> KeepFinishedWork(const std::string& folder, const ResumeCheck& check);

// Removes all but the finished shards, and the folder if there are none. Gives their number.
size_t RemoveUnfinishedWork(const std::string& folder);

enum class Depth { kIndexAndSize, kEveryByte };

// Damaged or NotFound unless the shard and its index are as they were written.
absl::Status CheckStagedShard(const std::string& folder, size_t number, const ShardInfo& shard, Depth depth,
                              const std::stop_token& stop = {});

}  // namespace shardpack
