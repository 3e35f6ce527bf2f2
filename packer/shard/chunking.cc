#include "packer/shard/chunking.h"

#include "common/format/sample_metadata.h"

namespace shardpack {
namespace {

constexpr uint64_t kLargeMemberBytes = 2 * kKiB;
// The most bytes of small members, headers included, that share one chunk of a large sample.
constexpr uint64_t kRiderBytes = 16 * kKiB;

bool IsAnnotation(const MemberRecord& member) {
  return member.field == "cls" || member.field == kShortMetadataField || member.field == kMetadataField;
}

}  // namespace

std::vector<uint64_t> ChunkEnds(std::span<const MemberRecord> members, uint64_t tar_bytes) {
  if (tar_bytes <= kChunkBytes) return {tar_bytes};
  std::vector<uint64_t> ends;
  uint64_t chunk_start = 0, start = 0, riders = 0;
  bool has_large = false;
  for (const MemberRecord& member : members) {
    const bool counts = !IsAnnotation(member), large = counts && member.bytes >= kLargeMemberBytes;
    const uint64_t end = PaddedEnd(member);
    const bool crowded = (large && has_large) || (counts && riders >= kRiderBytes);
    if (start > chunk_start && (crowded || end - chunk_start > kMaxChunkBytes)) {
      ends.push_back(start);
      chunk_start = start;
      riders = 0;
      has_large = false;
    }
    has_large |= large;
    if (counts && !large) riders += end - start;
    start = end;
  }
  ends.push_back(tar_bytes);
  return ends;
}

}  // namespace shardpack
