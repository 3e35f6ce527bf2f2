// A shard's index, as docs/reference/format.md specifies it. Errors say what is wrong, but not in which
// file. The caller adds that.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/status.h"
#include "common/format/manifest.h"

namespace shardpack {

inline constexpr std::string_view kIndexMagic = "SHPKIDX1";
inline constexpr uint64_t kMaxChunkBytes = uint64_t{1} << 30;
inline constexpr int32_t kNoLabel = -1;
// The label of a removed sample. Its place in the index stays, without members, so that no other id changes.
inline constexpr int32_t kRemoved = -2;

// For each shard, ascending positions of samples in it.
using SampleTable = std::vector<std::vector<uint32_t>>;

enum class Section : uint32_t {
  kChunks = 1,
  kMembers = 2,
  kLabels = 3,
  kSourcePaths = 4,
  kImages = 5,
  kSeekPoints = 6,
  kContentHashes = 7
};

// The unit of checking and random access. Chunks tile the shard from its first byte to its last.
struct Chunk {
  uint64_t offset = 0, bytes = 0;          // In the shard.
  uint64_t tar_offset = 0, tar_bytes = 0;  // In the tar that it decompresses to.
  uint64_t hash = 0;                       // Of the bytes in the shard.

  uint64_t end() const { return offset + bytes; }
  uint64_t tar_end() const { return tar_offset + tar_bytes; }
};

// Whether a chunk's sizes can be true. Readers allocate by them.
bool HasPossibleSizes(const Chunk& chunk, Compression compression);

// One field of one sample. Its data lies within one chunk.
struct Member {
  uint32_t field = 0;  // A position in the index's field names.
  uint32_t chunk = 0;
  uint64_t tar_offset = 0, bytes = 0;
};

// The format and size of a sample's main image. All zero if it has none.
struct ImageFacts {
  uint8_t format = 0, orientation = 0;
  uint32_t width = 0, height = 0;
};

// The start of an index file, which locates and checks its sections.
class IndexHeader {
 public:
  static constexpr size_t kMaxBytes = 4096;

  struct Entry {
    uint32_t section = 0;
    uint64_t offset = 0, bytes = 0, hash = 0;
  };

  // `start` is the first kMaxBytes or more of the file, or all of it.
  static absl::StatusOr<IndexHeader> Parse(std::string_view start, const ShardInfo& shard);

  // The hash of the shard that an index claims to describe, for when there is no manifest to check against.
  static std::optional<uint64_t> ClaimedShardHash(std::string_view start);

  // Returns an empty entry for an optional section that the index lacks.
  absl::StatusOr<Entry> Find(Section section) const;
  const std::vector<Entry>& entries() const { return entries_; }
  static absl::Status Check(const Entry& entry, std::string_view bytes);

  // Checks a whole file, and gives its sections.
  static absl::StatusOr<std::map<Section, std::string_view>> CheckWhole(std::string_view file,
                                                                        const ShardInfo& shard);

 private:
  // Returns the number of samples.
  uint32_t ReadEntries(ByteReader& reader);

  std::vector<Entry> entries_;
};

struct SectionBytes {
  uint64_t offset = 0;  // In the index file.
  std::string bytes;
};

// The format checks a section only as a whole. A reader that has done so can note the hashes of small pieces,
// and later read one of them alone. Each piece serves this many samples.
inline constexpr uint32_t kSamplesPerIndexPart = 256;

struct IndexPiece {
  uint64_t offset = 0, bytes = 0, hash = 0;

  absl::Status Check(std::string_view content) const {
    return IndexHeader::Check({0, offset, bytes, hash}, content);
  }
};

struct IndexOutline {
  struct Part {
    std::array<IndexPiece, 3> pieces;  // Of the chunks, members and labels.
    uint32_t first_chunk = 0;
    uint64_t chunk_offset = 0, chunk_tar_offset = 0;
    uint64_t tar_offset = 0;  // The end of the member before the part.
  };

  std::shared_ptr<const std::vector<std::string>> fields;
  std::vector<Part> parts;

  size_t memory_bytes() const { return parts.size() * sizeof(Part) + fields->size() * sizeof(std::string); }
};

// Where every sample's members lie, and its label: all that reading a shard needs.
class ShardIndex {
 public:
  // The caller must have verified the sections' checksums. Labels must be below `classes`.
  static absl::StatusOr<ShardIndex> Parse(const ShardInfo& shard, size_t classes, std::string_view chunks,
                                          std::string_view members, std::string_view labels,
                                          std::string_view seek_points = "");

  // Takes the sections that this index was parsed from.
  IndexOutline Outline(const SectionBytes& chunks, const SectionBytes& members,
                       const SectionBytes& labels) const;
  // An index that knows only one part's samples, and no seek points. Samples keep their numbers, but chunks
  // count from first_chunk(). The caller must have checked the pieces.
  static absl::StatusOr<ShardIndex> ParsePart(const IndexOutline& outline, uint32_t part,
                                              const std::array<std::string, 3>& pieces);
  uint32_t first_chunk() const { return first_chunk_; }

  uint32_t samples() const { return labels_.size(); }
  const std::vector<Chunk>& chunks() const { return chunks_; }
  const std::vector<std::string>& fields() const { return *fields_; }
  int32_t label(uint32_t sample) const { return labels_[sample - first_sample_]; }
  std::vector<Member> Members(uint32_t sample) const;  // None if the sample was removed.
  bool has_seek_points() const { return !seek_records_.empty(); }
  // Where a sample's record lies in the seek file. It is empty if the sample has none.
  Chunk SeekRecord(uint32_t sample) const;
  size_t memory_bytes() const;

 private:
  // Members stay encoded, at about 5 bytes each. Every few samples, a bookmark says where decoding can start.
  static constexpr uint32_t kSamplesPerBookmark = 8;
  struct Bookmark {
    uint64_t position = 0, tar_offset = 0;
    uint32_t chunk = 0;
  };

  // Decodes the sample at `at` and moves past it. False if it does not fit the chunks or fields.
  bool Advance(Bookmark& at, std::vector<Member>& members) const;
  // Checks all the members on the way.
  absl::Status PlaceBookmarks(Bookmark at);

  uint32_t first_sample_ = 0, first_chunk_ = 0;
  std::vector<Chunk> chunks_;
  std::shared_ptr<const std::vector<std::string>> fields_;
  std::string members_;
  std::vector<Bookmark> bookmarks_;
  std::vector<int32_t> labels_;
  std::vector<std::pair<uint64_t, uint64_t>> seek_records_;  // Each record's end offset and hash.
};

absl::StatusOr<std::vector<int32_t>> ParseLabels(std::string_view section, const ShardInfo& shard,
                                                 size_t classes);
absl::StatusOr<std::vector<std::string>> ParseSourcePaths(std::string_view section, uint64_t samples);
absl::StatusOr<std::vector<IndexPiece>> OutlineSourcePaths(const SectionBytes& section, uint64_t samples);
// `piece` starts where the sample's piece of that outline does.
std::string SourcePathIn(std::string_view piece, uint32_t sample);
absl::StatusOr<std::vector<ImageFacts>> ParseImages(std::string_view section, uint64_t samples);
absl::StatusOr<std::vector<uint64_t>> ParseContentHashes(std::string_view section, uint64_t samples);

// A sample's content hash is the sum of this over its fields. It is 0 for all but images that are not masks.
uint64_t ContentHashTerm(std::string_view field, std::string_view bytes);

}  // namespace shardpack
