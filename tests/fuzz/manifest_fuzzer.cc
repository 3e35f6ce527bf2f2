// The manifest, and the other JSON of a dataset: its splits and a sample's metadata. The input is a text.
#include "absl/strings/str_replace.h"
#include "common/base/text.h"
#include "common/format/flat_json.h"
#include "common/format/json_fields.h"
#include "common/format/manifest.h"
#include "common/format/sample_metadata.h"
#include "tests/fuzz/fuzzer.h"

namespace shardpack::testing {
namespace {

// Gives the text the checksum and the fingerprint of whatever it says.
void FixHashes(const Json& json, std::string& text) {
  JsonFields fields(json);
  Manifest claimed{fields.Hex("seed"),         fields.Texts("classes"), fields.Texts("fields"), {},
                   fields.Count("short_side"), fields.Count("quality")};
  for (const Json& entry : fields.List("shards")) {
    JsonFields shard(entry);
    claimed.shards.push_back({shard.Text("name"), shard.Count("samples"), shard.Count("bytes"),
                              shard.Count("tar_bytes"), shard.Hex("hash"), shard.Count("index_bytes"),
                              shard.Hex("index_hash"), shard.Count("removed"), shard.Hex("first_hash"),
                              shard.Count("first_tar_bytes"), shard.Count("columns_bytes"),
                              shard.Hex("columns_hash"), shard.Text("index_folder")});
  }
  for (const Json& entry : fields.List("columns")) {
    JsonFields column(entry);
    claimed.columns.push_back({column.Text("name"),
                               ColumnType::Named(column.Text("type")).value_or(ColumnType()),
                               column.Flag("from_json"), column.Text("grouped_by")});
  }
  const std::string right = SerializeManifest(claimed);
  for (const char* key : {"checksum", "full_checksum", "fingerprint"}) CopyHash(key, right, text);
}

bool CheckManifest(std::string_view text) {
  const absl::StatusOr<Manifest> manifest = ParseManifest(text);
  if (!Accepted(manifest)) return false;
  FUZZ_REQUIRE(manifest->samples() <= kMaxSamples && manifest->quality <= 100);
  for (const ShardInfo& shard : manifest->shards) {
    FUZZ_REQUIRE(!shard.name.empty() && shard.name.find('\0') == std::string::npos);
    FUZZ_REQUIRE(shard.samples <= kMaxShardSamples && shard.samples <= shard.index_bytes);
    FUZZ_REQUIRE(shard.bytes <= manifest->bytes());
  }
  const absl::StatusOr<Manifest> again = ParseManifest(SerializeManifest(*manifest));
  FUZZ_REQUIRE(again.ok() && *again == *manifest);
  return true;
}

bool CheckSplits(std::string_view text) {
  const absl::StatusOr<std::vector<std::string>> splits = ParseSplits(text);
  if (!Accepted(splits)) return false;
  // Each names a folder right below the dataset's.
  for (const std::string& name : *splits)
    FUZZ_REQUIRE(!name.empty() && name != "." && name != ".." && name.find('/') == std::string::npos);
  FUZZ_REQUIRE(ParseSplits(SerializeSplits(*splits)) == splits);
  return true;
}

}  // namespace

std::vector<std::string> Seeds() {
  const Manifest full{.seed = UINT64_MAX,
                      .classes = {"cat", "\"d\xC3\xB6g\"\n"},
                      .fields = {"cls", "jpg"},
                      .shards = {{"shard-000000.tar.zst", 3, 1000, 9216, 0xABC, 250, 0xDEF},
                                 {"../x.tar", 4, 10240, 10240, 1, 260, 2}},
                      .short_side = 256,
                      .quality = 90};
  const std::string metadata = R"({"source": "a/\u00e9", "source_hex": "61ff", "class": "a",)"
                               R"( "files": {"jpg": "a/b"}, "files_hex": {"png": "00"}})";
  // Accepted only if FixHashes works.
  const std::string edited = absl::StrReplaceAll(SerializeManifest(full), {{"cat", "cow"}});
  Manifest corrected = full;
  corrected.columns = {{"score", {ValueKind::kFloat, true}, true},
                       {"split", {ValueKind::kText}, false, "score"}};
  corrected.shards[0] = {"shard-000000.tar", 3, 4096, 4096, 1, 250, 2, 1, 3, 9216, 90, 4, "pending"};
  return {SerializeManifest(full),
          absl::StrReplaceAll(SerializeManifest(corrected), {{"pending", "changed"}}),
          SerializeManifest({}),
          edited,
          SerializeManifest(full).insert(1, R"("later": [{"a": [1.5e3, -1, null, true]}],)"),
          SerializeSplits({"train", "val"}),
          metadata};
}

bool Fuzz(std::string_view input) {
  std::string text(input);
  const absl::StatusOr<Json> json = ParseJsonObject(input);
  if (Accepted(json)) {
    FUZZ_REQUIRE(*json == Json::parse(input));
    FixHashes(*json, text);
  }
  if (const auto flat = ParseFlatJson(input)) {
    for (const auto& [key, value] : *flat) FUZZ_REQUIRE(json->at(key).is_number() || json->at(key) == value);
  }
  // What passes for a Json output goes on to Python's parser, which also knows NaN and Infinity.
  if (Accepted(ParseJsonMember(input, "")) && input.find_first_of("NI") == input.npos)
    FUZZ_REQUIRE(Json::accept("[" + std::string(input) + "]") && Json::accept(input));
  if (NamedCells cells; PickJsonKeys(input, {"Source", "files"}, cells)) FUZZ_REQUIRE(cells.size() <= 2);
  const absl::StatusOr<SampleMetadata> metadata = ParseSampleMetadata(input);
  if (Accepted(metadata)) FUZZ_REQUIRE(IsUtf8(metadata->class_name.value_or("")));
  const bool is_manifest = CheckManifest(text), is_splits = CheckSplits(input);
  return is_manifest || is_splits || metadata.ok();
}

}  // namespace shardpack::testing
