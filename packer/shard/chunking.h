// Where chunks begin and end. For a plain tar this depends only on its bytes, so a lost index can be rebuilt.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "common/base/units.h"
#include "common/format/index_builder.h"

namespace shardpack {

inline constexpr uint64_t kChunkBytes = 128 * kKiB;

// The most bytes of tar that several samples may share a chunk for, in a shard of at least `shard_bytes`.
// Damage costs a whole chunk, so small shards get small chunks.
constexpr uint64_t SharedChunkLimit(uint64_t shard_bytes) { return std::min(kChunkBytes, shard_bytes / 8); }

// Where a member's data ends with its padding.
constexpr uint64_t PaddedEnd(const MemberRecord& member) {
  return member.offset + (member.bytes + 511) / 512 * 512;
}

// The ends of the chunks of a sample that shares none, counted from its start. A large sample is cut into
// several, so that a reader can fetch one large member without the others.
std::vector<uint64_t> ChunkEnds(std::span<const MemberRecord> members, uint64_t tar_bytes);

}  // namespace shardpack
