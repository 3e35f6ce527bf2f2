#include "packer/framing.h"

#include "common/format/sample_metadata.h"

namespace shardpack {
namespace {

constexpr uint64_t kLargeMemberBytes = 2 * kKiB;
// Of the small members in one frame, with their headers.
constexpr uint64_t kRiderBytes = 16 * kKiB;

bool IsAnnotation(const MemberRecord& member) {
  return member.field == "cls" || member.field == kShortMetadataField || member.field == kMetadataField;
}

}  // namespace

std::vector<uint64_t> FrameEnds(std::span<const MemberRecord> members, uint64_t tar_bytes) {
  if (tar_bytes <= kFrameBytes) return {tar_bytes};
  std::vector<uint64_t> ends;
  uint64_t frame_start = 0, start = 0, riders = 0;
  bool has_large = false;
  for (const MemberRecord& member : members) {
    const bool counts = !IsAnnotation(member), large = counts && member.bytes >= kLargeMemberBytes;
    const uint64_t end = PaddedEnd(member);
    const bool crowded = (large && has_large) || (counts && riders >= kRiderBytes);
    if (start > frame_start && (crowded || end - frame_start > kMaxFrameBytes)) {
      ends.push_back(start);
      frame_start = start;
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
