// Tars as they are adopted, archives as sources, and zstd's seek table. The input is a tar and, to have it
// compressed as a shard, a mask to XOR with the seek table.
#include <archive.h>
#include <archive_entry.h>

#include <numeric>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/zstd_seek_table.h"
#include "packer/input/input.h"
#include "packer/job/adopt/tar_indexer.h"
#include "packer/job/selection.h"
#include "packer/tar/archive_reader.h"
#include "packer/tar/tar_blocks.h"
#include "packer/tar/webdataset.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/pictures.h"

namespace shardpack::testing {
namespace {

constexpr size_t kBlockBytes = 512;

void FixChecksums(std::string& tar) {
  constexpr size_t kSumAt = 148, kSumBytes = 8, kMagicAt = 257;
  for (size_t at = 0; at + kBlockBytes <= tar.size(); at += kBlockBytes) {
    if (tar.compare(at + kMagicAt, 5, "ustar") != 0) continue;
    tar.replace(at + kSumAt, kSumBytes, kSumBytes, ' ');
    const auto* header = reinterpret_cast<const uint8_t*>(tar.data() + at);
    tar.replace(at + kSumAt, 7,
                absl::StrFormat("%06o%c", std::accumulate(header, header + kBlockBytes, 0), 0));
  }
}

std::string Compress(std::string_view tar, std::string_view mask) {
  constexpr size_t kChunkBytes = 4 * kBlockBytes;
  static ChunkEncoder encoder;
  std::string shard;
  std::vector<ZstdSeekTableEntry> chunks;
  for (size_t at = 0; at < tar.size(); at += kChunkBytes) {
    const std::string_view piece = tar.substr(at, kChunkBytes);
    const std::string chunk = encoder.Compress(piece).value();
    chunks.push_back({static_cast<uint32_t>(chunk.size()), static_cast<uint32_t>(piece.size())});
    shard += chunk;
  }
  std::string table = SerializeZstdSeekTable(chunks);
  for (size_t i = 0; i < std::min(mask.size(), table.size()); ++i) table[i] ^= mask[i];
  for (const std::string_view bytes : {std::string_view(table), mask}) {
    if (const auto parsed = ParseZstdSeekTable(bytes))
      FUZZ_REQUIRE(ZstdSeekTableBytes(parsed->size()) == bytes.size());
  }
  return shard + table;
}

// The next member that WebDataset takes, if any.
std::optional<MemberName> NextMember(ArchiveReader& reader) {
  while (const ArchiveMember* next = reader.Next().value()) {
    if (next->kind != ArchiveMember::Kind::kFile) continue;
    if (std::optional<MemberName> name = SplitMemberName(next->name)) return name;
  }
  return std::nullopt;
}

// Reading through the index must give what reading the tar from its start gives.
void CheckMembers(const IndexedTar& indexed, const std::string& path, std::string_view file) {
  static ChunkDecoder decoder;
  ShardInfo shard = indexed.shard;
  shard.name = path;
  FUZZ_REQUIRE(shard.bytes == file.size());
  const IndexHeader header = IndexHeader::Parse(indexed.index, shard).value();
  const auto section = [&](Section which) {
    const IndexHeader::Entry entry = header.Find(which).value();
    return std::string_view(indexed.index).substr(entry.offset, entry.bytes);
  };
  FUZZ_REQUIRE(ParseSourcePaths(section(Section::kSourcePaths), shard.samples).ok());
  const absl::StatusOr<ShardIndex> index =
      ShardIndex::Parse(shard, indexed.highest_label + size_t{1}, section(Section::kChunks),
                        section(Section::kMembers), section(Section::kLabels));
  FUZZ_REQUIRE(index.ok());

  ArchiveReader reader = ArchiveReader::Open(path).value();
  std::string key;
  for (uint32_t sample = 0; sample < index->samples(); ++sample) {
    bool is_first = true;
    std::optional<int32_t> label = kNoLabel;
    for (const Member& member : index->Members(sample)) {
      const std::optional<MemberName> name = NextMember(reader);
      if (!name) Fail("the tar has every member of the index", __FILE__, __LINE__);
      FUZZ_REQUIRE(name->field == index->fields()[member.field]);
      FUZZ_REQUIRE(std::exchange(is_first, false) == (name->key != key));
      key = name->key;
      const Chunk& chunk = index->chunks()[member.chunk];
      const auto tar = decoder.Open(chunk, file.substr(chunk.offset, chunk.bytes), shard.compression());
      FUZZ_REQUIRE(tar.ok());
      const std::string bytes = reader.ReadAll(file.size() + chunk.tar_bytes).value();
      FUZZ_REQUIRE(tar->substr(member.tar_offset - chunk.tar_offset, member.bytes) == bytes);
      if (name->field == "cls") label = ParseInteger<int32_t>(Trim(bytes));
    }
    FUZZ_REQUIRE(label == index->label(sample));
  }
  FUZZ_REQUIRE(!NextMember(reader));
}

bool CheckAsInput(const std::string& path) {
  // With classes given, no label makes a million of them.
  static const std::string classes = WriteScratch("classes.txt", "cat\ndog\n");
  const InputContext context{.scratch = ScratchPath("spill"), .log = [](const std::string&) {}};
  const absl::StatusOr<Input> input = OpenInput({.roots = {path}, .labels = {.classes = classes}}, context);
  if (NotFound.Matches(input.status()) || !Accepted(input)) return false;
  for (const std::unique_ptr<InputSplit>& split : input->splits) {
    for (size_t sample = 1; sample < split->size(); ++sample)
      FUZZ_REQUIRE(split->order(sample - 1) <= split->order(sample));
    Selection all;
    all.Add(0, split->size());
    uint64_t taken = 0;
    const absl::Status read =
        ReadSelection(*split, all, 1, [&](uint64_t position, const SampleStream::Item& item, WorkerPool&) {
          FUZZ_REQUIRE(position == taken++);
          if (Accepted(item.sample))
            FUZZ_REQUIRE(item.sample->record.source_path == split->source_path(position));
          return absl::OkStatus();
        });
    FUZZ_REQUIRE(read.ok() && taken == split->size());
  }
  return true;
}

std::string Members(std::string_view key, const std::vector<FieldData>& fields) {
  return WriteTarSample(key, fields, {}).value().tar;
}

// A link, which we never write.
std::string Link(std::string_view key, char type, std::string_view target) {
  constexpr size_t kTypeAt = 156;
  return Members(key, {{"pgm", ""}}).replace(kTypeAt, 1 + target.size(), type + std::string(target));
}

// A zip, or else a gzipped tar, of one image.
std::string Squeezed(bool as_zip, std::string_view image) {
  std::string file(4096, '\0');
  size_t size = 0;
  archive* writer = archive_write_new();
  archive_write_set_format(writer, as_zip ? ARCHIVE_FORMAT_ZIP : ARCHIVE_FORMAT_TAR_USTAR);
  if (!as_zip) archive_write_add_filter_gzip(writer);
  archive_write_set_options(writer, "gzip:!timestamp");
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, file.data(), file.size(), &size);
  archive_entry* entry = archive_entry_new();
  archive_entry_set_pathname(entry, "cat/a.pgm");
  archive_entry_set_mode(entry, AE_IFREG | 0644);
  archive_entry_set_size(entry, std::ssize(image));
  archive_write_header(writer, entry);
  archive_write_data(writer, image.data(), image.size());
  archive_entry_free(entry);
  archive_write_free(writer);
  return file.substr(0, size);
}

}  // namespace

std::vector<std::string> Seeds() {
  std::mt19937 random(1);
  const std::string jpeg = MakeJpeg(Noise(16, 16, random), {.quality = 5, .fitted_codes = true});
  const std::string end(kTarEndBytes, '\0'), image = "P5 1 1 255 x";
  const std::string ours = Members(
      HashToHex(1),
      {{"jpg", jpeg}, {"cls", "1"}, {"json", R"({"shardpack": 1, "source": "dog/a", "class": "dog"})"}});
  return {ours + end,
          JoinParts({ours + end, std::string(ZstdSeekTableBytes(2), '\0')}),
          Members("d/1", {{"pgm", image}, {"cls", "0\n"}}) + Members("d/2", {{"PGM", image}, {"cls", "-1"}}) +
              end,
          Members("train/cat/" + std::string(120, 'a'), {{"pgm", image}}) +
              Link("train/dog/b", '2', "../cat/c.pgm") + Members("train/cat/c", {{"pgm", image}}) +
              Link("val/cat/d", '1', "train/cat/c.pgm") + end,
          Members("cat", {{"tar", Members("a", {{"pgm", image}}) + end}}) + end,
          Squeezed(true, image),
          Squeezed(false, image)};
}

bool Fuzz(std::string_view input) {
  std::vector<std::string> parts = SplitParts(input, 2);
  FixChecksums(parts[0]);
  const bool plain = parts[1].empty();
  const std::string file = plain ? parts[0] : Compress(parts[0], parts[1]);
  const std::string path = WriteScratch(plain ? "shard.tar" : "shard.tar.zst", file);
  const bool is_source = plain && CheckAsInput(path);
  if (const std::optional<uint64_t> end = EndOfLastEntry(parts[0]); end > 0)
    FUZZ_REQUIRE(*end <= parts[0].size() && NameInHeader(parts[0]).size() <= 256);
  AdoptOptions options;
  options.check = Check::kHeader;
  const absl::StatusOr<IndexedTar> indexed = IndexTar(path, options, "");
  if (Accepted(indexed)) CheckMembers(*indexed, path, file);
  return indexed.ok() || is_source;
}

}  // namespace shardpack::testing
