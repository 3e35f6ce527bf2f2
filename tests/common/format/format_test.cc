#include <random>

#include "absl/strings/str_replace.h"
#include "common/base/hash.h"
#include "common/format/fields.h"
#include "common/format/index_builder.h"
#include "common/format/state.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

Manifest SomeManifest() {
  return {.seed = UINT64_MAX,
          .classes = {"cat", "\"d\xC3\xB6g\"\n"},
          .fields = {"cls", "jpg"},
          .shards = {{"shard-000000.tar.zst", 3, 100, 2048, 0xABC, 50, 0xDEF},
                     {"../x.tar", 4, 3072, 3072, 1, 60, 2}}};
}

// Every one-bit change and every cut must give the same value or an error.
template <typename T, typename Parse>
void CheckNeverWrong(const std::string& text, const T& value, Parse parse) {
  int wrong = 0, refused = 0;
  const auto judge = [&](const std::string& changed) {
    const absl::StatusOr<T> parsed = parse(changed);
    parsed.ok() ? wrong += !(*parsed == value) : ++refused;
  };
  for (size_t i = 0; i < text.size(); ++i) {
    judge(text.substr(0, i));
    for (int bit = 0; bit < 8; ++bit)
      judge(std::string(text).replace(i, 1, 1, static_cast<char>(text[i] ^ 1 << bit)));
  }
  CHECK(wrong == 0);
  CHECK(refused > 8 * std::ssize(text));
}

TEST_CASE("a manifest reads back, and damage never changes it") {
  const std::string text = SerializeManifest(SomeManifest());
  CHECK(Must(ParseManifest(text)) == SomeManifest());
  CheckNeverWrong(text, SomeManifest(), ParseManifest);
}

TEST_CASE("a manifest may be reformatted and extended, but new versions and features are refused by name") {
  const std::string text = SerializeManifest(SomeManifest());
  const auto with = [&](const char* from, const char* to) {
    return ParseManifest(absl::StrReplaceAll(text, {{from, to}}));
  };
  CHECK(Must(with("\n", "\r\n  ")) == SomeManifest());
  CHECK(Must(with("\"samples\"", "\"later\": [{\"a\": 1}], \"samples\"")) == SomeManifest());
  CHECK_FAILS(with("\"version\": 1", "\"version\": 7"), "version 7");
  CHECK_FAILS(with("features\": []", "features\": [\"encryption\"]"), "'encryption'");
  CHECK_FAILS(ParseManifest(std::string(100'000, '[')), "nested");
}

TEST_CASE("a manifest whose checksum is right must still have sizes that can be true") {
  const auto with = [](uint64_t ShardInfo::*size, uint64_t value) {
    Manifest manifest = SomeManifest();
    manifest.shards.back().*size = value;
    return ParseManifest(SerializeManifest(manifest));
  };
  CHECK_FAILS(with(&ShardInfo::tar_bytes, 2047), "../x.tar sizes that cannot be true");
  CHECK_FAILS(with(&ShardInfo::index_bytes, 15), "cannot be true");
  CHECK_FAILS(with(&ShardInfo::bytes, uint64_t{1} << 62), "cannot be true");
  CHECK_FAILS(with(&ShardInfo::index_bytes, uint64_t{5} << 30), "over the limit");
}

TEST_CASE("an append keeps the fingerprint of what was there") {
  Manifest longer = SomeManifest();
  longer.shards.push_back(longer.shards.front());
  CHECK(longer.Fingerprint(2) == SomeManifest().Fingerprint());
  CHECK(longer.Fingerprint() != SomeManifest().Fingerprint());
}

TEST_CASE("a state reads back, and damage never changes it") {
  const SavedState state{{{0xFEED, 148}}, 42, true, "drop", 0xBEEF, 17, 2, {{8, 256, 100}, {3, 64, 5}}};
  CHECK(Must(ParseState(SerializeState(state))) == state);
  CheckNeverWrong(SerializeState(state), state, ParseState);
}

TEST_CASE("an index locates every member, and malformed sections stay in bounds") {
  IndexBuilder builder;
  for (int chunk = 0; chunk < 10; ++chunk) {
    for (int i = 0; i < 3; ++i) {
      builder.AddSample({"a/b", i - 1, {1, 6, 640, 480}, {{"jpg", 512, 100}, {"cls", 1536, 1}}},
                        chunk * 6144 + i * 2048);
    }
    builder.AddChunk(500, 6144, chunk);
  }
  const auto built = builder.Finish("shard-000000.tar.zst");
  const IndexHeader header = Must(IndexHeader::Parse(built.index, built.shard));
  const auto section = [&](Section which) {
    const IndexHeader::Entry entry = Must(header.Find(which));
    return built.index.substr(entry.offset, entry.bytes);
  };
  const auto parse = [&](const std::string& members, size_t classes) {
    return ShardIndex::Parse(built.shard, classes, section(Section::kChunks), members,
                             section(Section::kLabels));
  };
  const ShardIndex index = Must(parse(section(Section::kMembers), 2));
  for (uint32_t sample = 0; sample < 30; ++sample) {
    const std::vector<Member> members = index.Members(sample);
    REQUIRE(members.size() == 2);
    CHECK(index.fields()[members[1].field] == "cls");
    CHECK(members[1].tar_offset == sample * 2048 + 1536);
    CHECK(members[1].chunk == sample / 3);
    CHECK(index.label(sample) == static_cast<int>(sample % 3) - 1);
  }
  CHECK(Must(ParseImages(section(Section::kImages), 30))[29].height == 480);
  CHECK_FAILS(parse(section(Section::kMembers), 1), "labels section is malformed");

  std::mt19937 random(1);
  int outside = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string members = section(Section::kMembers);
    members[random() % members.size()] = static_cast<char>(random());
    const auto changed = parse(members, 2);
    for (uint32_t sample = 0; changed.ok() && sample < 30; ++sample) {
      for (const Member& member : changed->Members(sample)) {
        const Chunk& chunk = changed->chunks().at(member.chunk);
        outside += member.tar_offset < chunk.tar_offset || member.tar_offset + member.bytes > chunk.tar_end();
      }
    }
  }
  CHECK(outside == 0);
}

TEST_CASE("an index with two sections of one kind is refused, though its checksums are right") {
  IndexBuilder builder;
  builder.AddSample({"a", 0, {}, {{"jpg", 512, 100}}}, 0);
  builder.AddChunk(500, 1024, 0);
  auto built = builder.Finish("shard-000000.tar.zst");
  const IndexHeader header = Must(IndexHeader::Parse(built.index, built.shard));
  constexpr size_t kEntryBytes = 20;
  const size_t header_bytes = header.entries().front().offset;
  built.index[header_bytes - kEntryBytes] = static_cast<char>(header.entries().front().section);
  built.shard.index_hash = Hash(built.index.substr(0, header_bytes));
  CHECK_FAILS(IndexHeader::Parse(built.index, built.shard), "header section is malformed");
}

TEST_CASE("a photograph comes before its mask as the main image") {
  CHECK(ImageFieldRank("jpg") < ImageFieldRank("png"));
  CHECK(ImageFieldRank("png") < ImageFieldRank("mask.png"));
  CHECK(ImageFieldRank("png") < ImageFieldRank("2.png"));
  CHECK(ImageFieldRank("2.png") < ImageFieldRank("10.jpg"));
  CHECK(ImageFieldRank("10.jpg") < ImageFieldRank("left.jpg"));
  CHECK(ImageFieldRank("rgb.png") < ImageFieldRank("0.mask.jpg"));
  CHECK(!ImageFieldRank("json"));
}

}  // namespace
}  // namespace shardpack::testing
