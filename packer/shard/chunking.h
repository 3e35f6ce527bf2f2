// Where chunks begin and end. In a plain tar that follows from the tar alone, so its index can be rebuilt.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "common/base/units.h"
#include "common/format/index_builder.h"

namespace shardpack {

inline constexpr uint64_t kChunkBytes = 128 * kKiB;

// The most tar in a chunk of several samples, in a shard known to have at least `shard_bytes`. A chunk is
// the unit of loss, so small shards get small chunks.
constexpr uint64_t SharedChunkLimit(uint64_t shard_bytes) { return std::min(kChunkBytes, shard_bytes / 8); }

// Where a member's data ends with its padding.
constexpr uint64_t PaddedEnd(const MemberRecord& member) {
  return member.offset + (member.bytes + 511) / 512 * 512;
}

// The ends of the chunks of a sample that lies from 0 to `tar_bytes` and shares none. A large sample is cut
// so that its large members can be read singly.
std::vector<uint64_t> ChunkEnds(std::span<const MemberRecord> members, uint64_t tar_bytes);

}  // namespace shardpack
