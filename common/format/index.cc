#include "common/format/index.h"

#include <algorithm>
#include <set>

#include "common/base/bytes.h"
#include "common/base/hash.h"
#include "common/format/fields.h"

namespace shardpack {
namespace {

// A block of zstd has four bytes or more, and stands for 128 KiB at most.
constexpr uint64_t kMaxZstdRatio = 32768;

absl::Status Malformed(const char* section) { return Damaged("its %s section is malformed", section); }

Chunk ReadChunkAfter(const Chunk& before, ByteReader& reader) {
  return {.offset = before.end(),
          .bytes = reader.Varint(),
          .tar_offset = before.tar_end(),
          .tar_bytes = reader.Varint(),
          .hash = reader.Little<uint64_t>()};
}

IndexPiece PieceOf(const SectionBytes& section, uint64_t start, uint64_t end) {
  return {section.offset + start, end - start,
          Hash(std::string_view(section.bytes).substr(start, end - start))};
}

absl::StatusOr<std::vector<Chunk>> ParseChunks(std::string_view section, const ShardInfo& shard) {
  if (Hash(section) != shard.hash) return Damaged("it describes another shard");
  std::vector<Chunk> chunks;
  Chunk chunk;
  for (ByteReader reader(section); !reader.finished();) {
    chunk = ReadChunkAfter(chunk, reader);
    if (!reader.ok() || !HasPossibleSizes(chunk, shard.compression())) return Malformed("chunks");
    chunks.push_back(chunk);
  }
  if (chunk.end() != shard.bytes || chunk.tar_end() != shard.tar_bytes) return Malformed("chunks");
  chunks.shrink_to_fit();
  return chunks;
}

template <typename T>
std::vector<T> LoadAll(std::string_view bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  for (size_t i = 0; i < values.size(); ++i) values[i] = LoadLittle<T>(bytes.data() + i * sizeof(T));
  return values;
}

}  // namespace

bool HasPossibleSizes(const Chunk& chunk, Compression compression) {
  const bool sizes_agree = compression == Compression::kZstd ? chunk.tar_bytes / kMaxZstdRatio <= chunk.bytes
                                                             : chunk.bytes == chunk.tar_bytes;
  return sizes_agree && chunk.bytes > 0 && chunk.bytes <= 2 * kMaxChunkBytes &&
         chunk.tar_bytes <= kMaxChunkBytes;
}

absl::StatusOr<IndexHeader> IndexHeader::Parse(std::string_view start, const ShardInfo& shard) {
  ByteReader reader(start.substr(0, kMaxBytes));
  if (reader.Bytes(kIndexMagic.size()) != kIndexMagic) return Damaged("it is not a shardpack index");
  IndexHeader header;
  const uint32_t samples = header.ReadEntries(reader);
  uint64_t offset = std::min(start.size(), kMaxBytes) - reader.remaining();
  if (!reader.ok() || Hash(start.substr(0, offset)) != shard.index_hash) {
    return Damaged("its header does not match the manifest");
  }
  std::set<uint32_t> kinds;
  for (Entry& entry : header.entries_) {
    if (!kinds.insert(entry.section).second) return Malformed("header");
    if (offset > shard.index_bytes || entry.bytes > shard.index_bytes - offset) return Malformed("header");
    entry.offset = offset;
    offset += entry.bytes;
  }
  if (offset != shard.index_bytes || samples != shard.samples) return Malformed("header");
  return header;
}

std::optional<uint64_t> IndexHeader::ClaimedShardHash(std::string_view start) {
  ByteReader reader(start.substr(0, kMaxBytes));
  if (reader.Bytes(kIndexMagic.size()) != kIndexMagic) return std::nullopt;
  IndexHeader header;
  header.ReadEntries(reader);
  const absl::StatusOr<Entry> chunks = header.Find(Section::kChunks);
  return chunks.ok() ? std::optional(chunks->hash) : std::nullopt;
}

uint32_t IndexHeader::ReadEntries(ByteReader& reader) {
  const auto samples = reader.Little<uint32_t>();
  for (auto left = reader.Little<uint32_t>(); left > 0 && reader.ok(); --left) {
    entries_.push_back({.section = reader.Little<uint32_t>(),
                        .bytes = reader.Little<uint64_t>(),
                        .hash = reader.Little<uint64_t>()});
  }
  return samples;
}

absl::StatusOr<IndexHeader::Entry> IndexHeader::Find(Section section) const {
  for (const Entry& entry : entries_) {
    if (entry.section == static_cast<uint32_t>(section)) return entry;
  }
  if (section == Section::kSeekPoints || section == Section::kContentHashes) return Entry{.hash = Hash("")};
  return Damaged("it lacks section %d", static_cast<uint32_t>(section));
}

absl::StatusOr<std::map<Section, std::string_view>> IndexHeader::CheckWhole(std::string_view file,
                                                                            const ShardInfo& shard) {
  if (file.size() != shard.index_bytes) return Damaged("it has the wrong size");
  ASSIGN_OR_RETURN(const IndexHeader header, Parse(file, shard));
  std::map<Section, std::string_view> sections;
  for (const Entry& entry : header.entries()) {
    const std::string_view section = file.substr(entry.offset, entry.bytes);
    RETURN_IF_ERROR(Check(entry, section));
    sections[static_cast<Section>(entry.section)] = section;
  }
  return sections;
}

absl::Status IndexHeader::Check(const Entry& entry, std::string_view bytes) {
  if (Hash(bytes) == entry.hash) return absl::OkStatus();
  return Damaged("bytes %d to %d fail their checksum", entry.offset, entry.offset + entry.bytes);
}

absl::StatusOr<ShardIndex> ShardIndex::Parse(const ShardInfo& shard, size_t classes, std::string_view chunks,
                                             std::string_view members, std::string_view labels,
                                             std::string_view seek_points) {
  ShardIndex index;
  ASSIGN_OR_RETURN(index.chunks_, ParseChunks(chunks, shard));
  ASSIGN_OR_RETURN(index.labels_, ParseLabels(labels, shard, classes));

  ByteReader reader(members);
  std::vector<std::string> fields;
  for (uint64_t left = reader.Varint(); left > 0 && reader.ok(); --left) fields.emplace_back(reader.String());
  if (!reader.ok()) return Malformed("members");
  index.fields_ = std::make_shared<const std::vector<std::string>>(std::move(fields));
  index.members_ = reader.Bytes(reader.remaining());
  RETURN_IF_ERROR(index.PlaceBookmarks({}));

  if (seek_points.empty()) return index;
  reader = ByteReader(seek_points);
  for (uint64_t end = 0; index.seek_records_.size() < index.samples();) {
    const uint64_t bytes = reader.Varint();
    if (!reader.ok() || bytes > kMaxChunkBytes) return Malformed("seek points");
    index.seek_records_.emplace_back(end += bytes, bytes == 0 ? Hash("") : reader.Little<uint64_t>());
  }
  if (!reader.finished()) return Malformed("seek points");
  return index;
}

absl::Status ShardIndex::PlaceBookmarks(Bookmark at) {
  std::vector<Member> members;
  bookmarks_.reserve(CeilDiv(samples(), kSamplesPerBookmark));
  for (uint32_t sample = 0; sample < samples(); ++sample) {
    if (sample % kSamplesPerBookmark == 0) bookmarks_.push_back(at);
    if (!Advance(at, members) || members.empty() != (labels_[sample] == kRemoved))
      return Malformed("members");
  }
  return at.position == members_.size() ? absl::OkStatus() : Malformed("members");
}

IndexOutline ShardIndex::Outline(const SectionBytes& chunks, const SectionBytes& members,
                                 const SectionBytes& labels) const {
  static_assert(kSamplesPerIndexPart % kSamplesPerBookmark == 0);
  std::vector<uint64_t> chunk_starts = {0};
  for (ByteReader reader(chunks.bytes); !reader.finished();) {
    ReadChunkAfter({}, reader);
    chunk_starts.push_back(chunks.bytes.size() - reader.remaining());
  }
  const uint64_t names_bytes = members.bytes.size() - members_.size();
  const Bookmark last{.position = members_.size(), .chunk = static_cast<uint32_t>(chunks_.size() - 1)};
  IndexOutline outline{.fields = fields_};
  outline.parts.reserve(CeilDiv(samples(), kSamplesPerIndexPart));
  for (uint32_t first = 0, end = 0; first < samples(); first = end) {
    end = std::min(first + kSamplesPerIndexPart, samples());
    const Bookmark& from = bookmarks_[first / kSamplesPerBookmark];
    const Bookmark& to = end < samples() ? bookmarks_[end / kSamplesPerBookmark] : last;
    outline.parts.push_back(
        {.pieces = {PieceOf(chunks, chunk_starts[from.chunk], chunk_starts[to.chunk + 1]),
                    PieceOf(members, names_bytes + from.position, names_bytes + to.position),
                    PieceOf(labels, first * sizeof(int32_t), end * sizeof(int32_t))},
         .first_chunk = from.chunk,
         .chunk_offset = chunks_[from.chunk].offset,
         .chunk_tar_offset = chunks_[from.chunk].tar_offset,
         .tar_offset = from.tar_offset});
  }
  return outline;
}

absl::StatusOr<ShardIndex> ShardIndex::ParsePart(const IndexOutline& outline, uint32_t part,
                                                 const std::array<std::string, 3>& pieces) {
  const IndexOutline::Part& start = outline.parts[part];
  const auto& [chunks, members, labels] = pieces;
  ShardIndex index;
  index.first_sample_ = part * kSamplesPerIndexPart;
  index.first_chunk_ = start.first_chunk;
  index.fields_ = outline.fields;
  index.members_ = members;
  Chunk chunk{.offset = start.chunk_offset, .tar_offset = start.chunk_tar_offset};
  for (ByteReader reader(chunks); reader.ok() && !reader.finished();)
    index.chunks_.push_back(chunk = ReadChunkAfter(chunk, reader));
  index.chunks_.shrink_to_fit();
  index.labels_ = LoadAll<int32_t>(labels);
  RETURN_IF_ERROR(index.PlaceBookmarks({.tar_offset = start.tar_offset}));
  return index;
}

bool ShardIndex::Advance(Bookmark& at, std::vector<Member>& members) const {
  members.clear();
  ByteReader reader(std::string_view(members_).substr(at.position));
  for (uint64_t left = reader.Varint(); left > 0; --left) {
    const uint64_t field = reader.Varint(), gap = reader.Varint(), bytes = reader.Varint();
    if (!reader.ok() || field >= fields_->size() || gap > UINT64_MAX / 4 || bytes > kMaxChunkBytes)
      return false;
    const uint64_t start = at.tar_offset + gap;
    at.tar_offset = start + bytes;
    while (at.chunk < chunks_.size() && chunks_[at.chunk].tar_end() < at.tar_offset) ++at.chunk;
    if (at.chunk == chunks_.size() || start < chunks_[at.chunk].tar_offset) return false;
    members.push_back({static_cast<uint32_t>(field), at.chunk, start, bytes});
  }
  at.position = members_.size() - reader.remaining();
  return reader.ok();
}

std::vector<Member> ShardIndex::Members(uint32_t sample) const {
  Bookmark at = bookmarks_[(sample - first_sample_) / kSamplesPerBookmark];
  std::vector<Member> members;
  members.reserve(4);
  for (uint32_t i = 0; i <= sample % kSamplesPerBookmark; ++i) Advance(at, members);
  return members;
}

Chunk ShardIndex::SeekRecord(uint32_t sample) const {
  const uint64_t start = sample == 0 ? 0 : seek_records_[sample - 1].first;
  return {
      .offset = start, .bytes = seek_records_[sample].first - start, .hash = seek_records_[sample].second};
}

size_t ShardIndex::memory_bytes() const {
  return sizeof(*this) + seek_records_.size() * sizeof(seek_records_[0]) + chunks_.size() * sizeof(Chunk) +
         fields_->size() * sizeof(std::string) + members_.size() + bookmarks_.size() * sizeof(Bookmark) +
         labels_.size() * sizeof(int32_t);
}

absl::StatusOr<std::vector<int32_t>> ParseLabels(std::string_view section, const ShardInfo& shard,
                                                 size_t classes) {
  if (section.size() != shard.samples * sizeof(int32_t)) return Malformed("labels");
  std::vector<int32_t> labels = LoadAll<int32_t>(section);
  uint64_t removed = 0;
  for (const int32_t label : labels) {
    if (label < kRemoved || label >= static_cast<int64_t>(classes)) return Malformed("labels");
    removed += label == kRemoved;
  }
  if (removed != shard.removed) return Malformed("labels");
  return labels;
}

absl::StatusOr<std::vector<std::string>> ParseSourcePaths(std::string_view section, uint64_t samples) {
  std::vector<std::string> sources;
  ByteReader reader(section);
  while (sources.size() < samples && reader.ok()) sources.emplace_back(reader.String());
  if (!reader.finished()) return Malformed("sources");
  return sources;
}

absl::StatusOr<std::vector<IndexPiece>> OutlineSourcePaths(const SectionBytes& section, uint64_t samples) {
  std::vector<IndexPiece> pieces;
  ByteReader reader(section.bytes);
  for (uint64_t done = 1, start = 0; done <= samples; ++done) {
    reader.String();
    if (!reader.ok()) return Malformed("sources");
    if (done % kSamplesPerIndexPart != 0 && done != samples) continue;
    const uint64_t end = section.bytes.size() - reader.remaining();
    pieces.push_back(PieceOf(section, start, end));
    start = end;
  }
  if (!reader.finished()) return Malformed("sources");
  return pieces;
}

std::string SourcePathIn(std::string_view piece, uint32_t sample) {
  ByteReader reader(piece);
  for (uint32_t before = sample % kSamplesPerIndexPart; before > 0; --before) reader.String();
  return std::string(reader.String());
}

absl::StatusOr<std::vector<ImageFacts>> ParseImages(std::string_view section, uint64_t samples) {
  std::vector<ImageFacts> images;
  ByteReader reader(section);
  while (images.size() < samples && reader.ok()) {
    images.push_back({.format = reader.Little<uint8_t>(),
                      .orientation = reader.Little<uint8_t>(),
                      .width = static_cast<uint32_t>(reader.Varint()),
                      .height = static_cast<uint32_t>(reader.Varint())});
  }
  if (!reader.finished()) return Malformed("images");
  return images;
}

absl::StatusOr<std::vector<uint64_t>> ParseContentHashes(std::string_view section, uint64_t samples) {
  if (section.size() != samples * sizeof(uint64_t)) return Malformed("content hashes");
  return LoadAll<uint64_t>(section);
}

uint64_t ContentHashTerm(std::string_view field, std::string_view bytes) {
  if (!ImageFieldRank(field) || ParsePictureName(field).is_mask) return 0;
  // The name tells a clip from its reverse.
  const size_t dot = field.rfind('.');
  return Hash(bytes, dot == std::string_view::npos ? 0 : Hash(field.substr(0, dot)));
}

}  // namespace shardpack
