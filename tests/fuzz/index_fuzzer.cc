// An index, and reading the shard and the seek file that it describes. The input has the parts below.
#include <map>
#include <numeric>

#include "common/base/hash.h"
#include "common/dataset/sample_reads.h"
#include "common/format/index_builder.h"
#include "tests/fuzz/fuzzer.h"

namespace shardpack::testing {
namespace {

// The sections have their numbers.
enum Part {
  kHeader = 0,
  kChunks = 1,
  kSeekPoints = 6,
  kContentHashes = 7,
  kShard,
  kSeekFile,
  kChoices,
  kParts
};
enum Choice {
  kZstd = 1,
  kMainImage = 2,
  kClip = 4,
  kNamed = 8,
  kSalvage = 16,
  kSmallReads = 32,
  kKeepSizes = 64,
  kTwoRemoved = 128
};

constexpr size_t kClasses = 3;
// Larger files are allowed, and would only be slow.
constexpr uint64_t kMostBytes = 1 << 20;

std::string_view Piece(std::string_view bytes, uint64_t offset, uint64_t size) {
  return bytes.substr(std::min<uint64_t>(offset, bytes.size()), size);
}

// Overwrites the next eight bytes of `reader`, which reads `bytes`.
void Overwrite(std::string& bytes, ByteReader& reader, uint64_t value) {
  if (reader.Bytes(sizeof(value)).empty()) return;
  std::memcpy(&bytes[bytes.size() - reader.remaining() - sizeof(value)], &value, sizeof(value));
}

// Corrects every hash, so that only the parsers stand between the fuzzer and the reads.
IndexBuilder::Result FixIndex(std::vector<std::string>& parts, int choices) {
  ShardInfo shard{.name = ShardName(0, choices & kZstd ? Compression::kZstd : Compression::kNone)};
  for (ByteReader chunks(parts[kChunks]); chunks.remaining() > 0;) {
    const uint64_t bytes = chunks.Varint();
    shard.tar_bytes += chunks.Varint();
    Overwrite(parts[kChunks], chunks, Hash(Piece(parts[kShard], shard.bytes, bytes)));
    shard.bytes += bytes;
  }
  uint64_t offset = 0;
  for (ByteReader records(parts[kSeekPoints]); records.remaining() > 0;) {
    const uint64_t bytes = records.Varint();
    if (bytes > 0) Overwrite(parts[kSeekPoints], records, Hash(Piece(parts[kSeekFile], offset, bytes)));
    offset += bytes;
  }

  if (choices & kTwoRemoved) shard.removed = 2;

  std::string sections;
  ByteReader header(parts[kHeader]);
  header.Bytes(kIndexMagic.size());
  shard.samples = header.Little<uint32_t>();
  for (auto left = header.Little<uint32_t>(); left > 0 && header.ok(); --left) {
    const auto number = header.Little<uint32_t>();
    const std::string section = number >= kChunks && number <= kContentHashes ? parts[number] : "unknown";
    if (choices & kKeepSizes) {
      header.Little<uint64_t>();
    } else {
      Overwrite(parts[kHeader], header, section.size());
    }
    Overwrite(parts[kHeader], header, Hash(section));
    sections += section;
  }
  parts[kHeader].resize(parts[kHeader].size() - header.remaining());
  if (shard.removed > 0) shard.first_tar_bytes = shard.tar_bytes + 1024;
  shard.hash = Hash(parts[kChunks]);
  shard.index_hash = Hash(parts[kHeader]);
  shard.index_bytes = parts[kHeader].size() + sections.size();
  return {shard, parts[kHeader] + sections};
}

void CheckIndex(const ShardIndex& index, const ShardInfo& shard) {
  FUZZ_REQUIRE(index.samples() == shard.samples);
  uint64_t end = 0;
  for (uint32_t sample = 0; sample < index.samples(); ++sample) {
    FUZZ_REQUIRE(index.label(sample) >= kRemoved && index.label(sample) < static_cast<int>(kClasses));
    FUZZ_REQUIRE(index.Members(sample).empty() == (index.label(sample) == kRemoved));
    for (const Member& member : index.Members(sample)) {
      FUZZ_REQUIRE(member.field < index.fields().size() && member.chunk < index.chunks().size());
      const Chunk& chunk = index.chunks()[member.chunk];
      FUZZ_REQUIRE(member.tar_offset >= std::max(end, chunk.tar_offset));
      end = member.tar_offset + member.bytes;
      FUZZ_REQUIRE(end <= chunk.tar_end() && chunk.end() <= shard.bytes);
    }
  }
}

// The parts of an outline must say what the whole index does.
void CheckParts(const ShardIndex& index, const ShardInfo& shard, const std::string& file) {
  const IndexHeader header = IndexHeader::Parse(file, shard).value();
  const auto section = [&](Section kind) {
    const IndexHeader::Entry entry = header.Find(kind).value();
    return SectionBytes{entry.offset, file.substr(entry.offset, entry.bytes)};
  };
  const IndexOutline outline =
      index.Outline(section(Section::kChunks), section(Section::kMembers), section(Section::kLabels));
  for (uint32_t number = 0, sample = 0; number < outline.parts.size(); ++number) {
    std::array<std::string, 3> pieces;
    for (size_t i = 0; i < pieces.size(); ++i) {
      const IndexPiece& piece = outline.parts[number].pieces[i];
      pieces[i] = file.substr(piece.offset, piece.bytes);
      FUZZ_REQUIRE(piece.Check(pieces[i]).ok());
    }
    const ShardIndex part = ShardIndex::ParsePart(outline, number, pieces).value();
    for (const uint32_t end = sample + part.samples(); sample < end; ++sample) {
      if (index.label(sample) == kRemoved) continue;
      const Member ours = part.Members(sample).back(), theirs = index.Members(sample).back();
      FUZZ_REQUIRE(part.label(sample) == index.label(sample) && ours.tar_offset == theirs.tar_offset);
      FUZZ_REQUIRE(part.first_chunk() + ours.chunk == theirs.chunk);
      FUZZ_REQUIRE(part.chunks()[ours.chunk].offset == index.chunks()[theirs.chunk].offset);
    }
  }
}

FieldChoice ChooseFields(int choices) {
  FieldChoice choice;
  if (choices & kNamed) choice.names = {{"jpg", "png"}};
  if (choices & kMainImage) choice.use = FieldChoice::Use::kMainImage;
  if (choices & kClip) {
    choice.use = FieldChoice::Use::kPictures;
    choice.masks = choices & kMainImage;
    choice.frames = [](uint64_t seed, int count) { return std::vector{static_cast<int>(seed % count), 0}; };
  }
  return choice;
}

void CheckSample(const LoadedSample& sample, const SampleRead::Wanted& wanted, const ShardIndex& index,
                 const std::vector<std::string>& parts, bool plain) {
  const int count = sample.fields.size();
  FUZZ_REQUIRE(count == std::ssize(wanted.members) && sample.pictures.main_image < count);
  for (const Picture& picture : sample.pictures.chosen)
    FUZZ_REQUIRE(picture.image >= 0 && picture.image < count && picture.mask < count);
  for (int i = 0; i < count; ++i) {
    const Member& member = wanted.members[i];
    FUZZ_REQUIRE(sample.fields[i].data.size() == member.bytes);
    if (plain) FUZZ_REQUIRE(sample.fields[i].data == Piece(parts[kShard], member.tar_offset, member.bytes));
  }
  for (const LoadedSample::Field& field : sample.fields) {
    if (field.seek_points.empty()) continue;
    const Chunk record = index.SeekRecord(wanted.sample);
    FUZZ_REQUIRE(Piece(parts[kSeekFile], record.offset, record.bytes).find(field.seek_points) !=
                 std::string_view::npos);
  }
}

bool ReadSamples(StoredDataset& dataset, const std::shared_ptr<const ShardIndex>& index,
                 const std::vector<std::string>& parts, int choices) {
  static ChunkDecoder decoder;
  std::vector<uint32_t> samples(index->samples());
  std::iota(samples.begin(), samples.end(), 0);
  if (choices & kSmallReads) std::erase_if(samples, [](uint32_t sample) { return sample % 3 == 1; });
  std::erase_if(samples, [&](uint32_t sample) { return index->label(sample) == kRemoved; });
  if (samples.empty()) return false;
  const std::vector<std::vector<uint64_t>> seeds(samples.size(), {5});
  const FieldChoice choice = ChooseFields(choices);
  size_t loaded = 0;
  for (SampleRead& read : PlanReads(0, index, samples, choice, choices & kSmallReads ? 100 : kMostBytes,
                                    Gaps::kWithinBudget, seeds)) {
    FUZZ_REQUIRE(Fetch(dataset, read, NewReadBuffer(read.bytes), {}).ok());
    FetchSeekPoints(dataset, read, {});
    const auto results = Unpack(dataset, read, AllocateSamples(read), choices & kSalvage, decoder);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!Accepted(results[i])) continue;
      CheckSample(*results[i], read.samples[i], *index, parts, !(choices & kZstd));
      ++loaded;
    }
  }
  return loaded == samples.size();
}

std::string Seed(int choices) {
  const std::vector<std::vector<std::string>> shapes = {
      {"jpg", "cls"}, {"png", "jpg"}, {"000000.jpg", "000000.png", "000001.jpg", "000001.png"}};
  std::vector<std::string> parts(kParts);
  IndexBuilder builder(choices & kTwoRemoved ? std::vector<uint32_t>{0, 4} : std::vector<uint32_t>{});
  for (int number = 0; number < 9; ++number) {
    SampleRecord sample{"a/b", number % 4 - 1, {1, 1, 300, 20}, {}, number % 2 == 0 ? "points" : ""};
    for (const std::string& field : shapes[number % shapes.size()])
      sample.members.push_back({field, 10 * sample.members.size() + 2, 8});
    builder.AddSample(sample, builder.totals().tar_bytes);
    parts[kSeekFile] += sample.seek_points;
    for (size_t pair = 0; pair < sample.members.size() / 2; ++pair) {
      // A manifest must have room for each sample's header in the tar, which zstd makes cheap.
      std::string tar = absl::StrFormat("[ first %d ][ other %d ]", number, number);
      if (pair + 1 == sample.members.size() / 2) tar.resize(512);
      const std::string stored = choices & kZstd ? ChunkEncoder().Compress(tar).value() : tar;
      builder.AddChunk(stored.size(), tar.size(), Hash(stored));
      parts[kShard] += stored;
    }
  }
  const auto [shard, index] = builder.Finish("");
  const IndexHeader header = IndexHeader::Parse(index, shard).value();
  parts[kHeader] = index.substr(0, header.entries().front().offset);
  for (const IndexHeader::Entry& entry : header.entries())
    parts[entry.section] = index.substr(entry.offset, entry.bytes);
  parts[kChoices] = static_cast<char>(choices);
  return JoinParts(parts);
}

}  // namespace

std::vector<std::string> Seeds() {
  return {Seed(kMainImage), Seed(kZstd | kKeepSizes), Seed(kZstd | kMainImage | kNamed | kSmallReads),
          Seed(kZstd | kClip | kMainImage | kSalvage), Seed(kMainImage | kTwoRemoved)};
}

bool Fuzz(std::string_view input) {
  std::vector<std::string> parts = SplitParts(input, kParts);
  const int choices = ByteReader(parts[kChoices]).Little<uint8_t>();
  const auto [shard, bytes] = FixIndex(parts, choices);
  const std::optional<uint64_t> claimed = IndexHeader::ClaimedShardHash(bytes);
  WriteScratch(kManifestName, SerializeManifest({.classes = {kClasses, "class"}, .shards = {shard}}));
  const auto opened = StoredDataset::Open(ScratchPath(""), {.log = [](const std::string&) {}});
  if (!Accepted(opened)) return false;
  StoredDataset& dataset = **opened;
  WriteScratch(IndexName(0), bytes);
  Accepted(dataset.CheckIndex(0));
  if (const auto labels = dataset.Labels(0); Accepted(labels)) FUZZ_REQUIRE(labels->size() == shard.samples);
  if (const auto sources = dataset.SourcePaths(0); Accepted(sources)) {
    FUZZ_REQUIRE(sources->size() == shard.samples);
    if (!sources->empty()) FUZZ_REQUIRE(dataset.SourcePath(0, shard.samples - 1).value() == sources->back());
  }
  if (const auto images = dataset.Images(0); Accepted(images)) FUZZ_REQUIRE(images->size() == shard.samples);
  if (const auto hashes = dataset.IndexedContentHashes(0); Accepted(hashes))
    FUZZ_REQUIRE(hashes->empty() || hashes->size() == shard.samples);
  const absl::StatusOr<std::shared_ptr<const ShardIndex>> index = dataset.Index(0);
  if (!Accepted(index)) return false;
  FUZZ_REQUIRE(claimed == shard.hash);
  CheckIndex(**index, shard);
  CheckParts(**index, shard, bytes);

  const uint64_t seek_bytes = (*index)->has_seek_points() ? (*index)->SeekRecord(shard.samples - 1).end() : 0;
  if (std::max({shard.bytes, shard.tar_bytes, seek_bytes}) > kMostBytes) return false;
  WriteScratch(shard.name, parts[kShard]);
  WriteScratch(SeekName(0), parts[kSeekFile]);
  return ReadSamples(dataset, *index, parts, choices);
}

}  // namespace shardpack::testing
