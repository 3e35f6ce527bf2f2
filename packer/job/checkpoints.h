// Lets a pack resume. A receipt beside each finished shard says what went into it.
#pragma once

#include <string>
#include <vector>

#include "packer/job/pack.h"
#include "packer/job/selection.h"
#include "packer/shard/chunk_stream.h"

namespace shardpack {

struct Receipt {
  uint64_t settings_hash = 0;        // A hash of the options and the list of samples.
  Manifest shard;                    // The shard and its fields. A split's last receipt may have no shard.
  Tally next, seen;                  // See ChunkStream::OnShard.
  std::vector<std::string> skipped;  // A line for each sample that was left out of this shard.
};

absl::Status WriteReceipt(const std::string& folder, size_t number, const Receipt& receipt);

struct ResumeCheck {
  const InputSplit& split;
  const Selection& selection;
  uint64_t settings_hash = 0;
  std::string shown;  // The dataset's folder, for messages.
  const PackOptions& options;
};

// Returns the leading receipts whose shards are intact and would come out the same again. Removes everything
// else from the folder.
absl::StatusOr<std::vector<Receipt>> KeepFinishedWork(const std::string& folder, const ResumeCheck& check);

// Removes all but the finished shards, and returns how many those are. An empty folder is removed too.
size_t RemoveUnfinishedWork(const std::string& folder);

enum class Depth { kIndexAndSize, kEveryByte };

// Damaged or NotFound unless the shard and its index are as they were written.
absl::Status CheckStagedShard(const std::string& folder, size_t number, const ShardInfo& shard, Depth depth,
                              const std::stop_token& stop = {});

}  // namespace shardpack
