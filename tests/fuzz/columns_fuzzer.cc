// Tables, lists of names, filters and stored columns. The input is a letter that says which, and then that.
#include "common/base/text.h"
#include "common/dataset/where.h"
#include "common/format/column_file.h"
#include "packer/input/table/name_list.h"
#include "packer/input/table/table.h"
#include "tests/fuzz/fuzzer.h"

namespace shardpack::testing {
namespace {

enum Kind : char { kTable = 't', kList = 'l', kFilter = 'w', kBlock = 'b' };
constexpr size_t kRowsInBlock = 3;

void IgnoreLine(const std::string& line) { FUZZ_REQUIRE(line == Printable(line)); }

void CheckRoundTrip(const Column& column) {
  const absl::StatusOr<Column> again = Column::Parse(column.Serialize(), column.type(), column.size());
  FUZZ_REQUIRE(again.ok());
  for (size_t row = 0; row < column.size(); ++row) FUZZ_REQUIRE(again->At(row) == column.At(row));
}

bool CheckTable(std::string_view text) {
  const absl::StatusOr<KeyedTable> table =
      ReadKeyedTable(WriteScratch("file", text), {}, {.log = IgnoreLine});
  if (!Accepted(table)) return false;
  FUZZ_REQUIRE(table->keys.size() == table->lines.size());
  for (const auto& [name, column] : table->columns) {
    FUZZ_REQUIRE(IsUtf8(name) && column.size() == table->lines.size());
    CheckRoundTrip(column);
  }
  return true;
}

bool CheckFilter(std::string_view text) {
  const absl::StatusOr<Alternatives> alternatives = ParseWhere(text);
  if (!Accepted(alternatives)) return false;
  for (const std::vector<Comparison>& terms : *alternatives) {
    FUZZ_REQUIRE(!terms.empty());
    for (const Comparison& term : terms)
      FUZZ_REQUIRE(term.values.size() == 1 || term.test <= Comparison::Test::kNotIn);
  }
  return true;
}

// A file's hashes would keep mutations away from its blocks, so those are tried bare too, as every type.
bool CheckBlock(std::string_view block) {
  bool fits = false;
  for (const ValueKind kind : {ValueKind::kBool, ValueKind::kInteger, ValueKind::kFloat, ValueKind::kText}) {
    for (const bool is_list : {false, true}) {
      absl::StatusOr<Column> column = Column::Parse(block, {kind, is_list}, kRowsInBlock);
      if (!Accepted(column)) continue;
      fits = true;
      column->Widen({ValueKind::kText, true});
      CheckRoundTrip(*column);
    }
  }
  return fits;
}

}  // namespace

std::vector<std::string> Seeds() {
  ColumnSet columns;
  AddRow(columns, 0, {{"score", Cell::Of(0.5)}, {"caption", Cell::Of(std::string("a cat"))}});
  AddRow(columns, 2, {{"tags", {{std::string("a"), std::string("bc")}, true}}});
  std::vector<std::string> seeds = {
      "tpath,score,tags,ok\na.jpg,0.5,\"['a', 'b']\",true\nb.jpg,n/a,[],FALSE\n",
      "tScores\n\nKey;Preis;Code\n001;1.234,5;007\n002;-2e3;caf\xE9\n",
      "t{\"path\": \"a\", \"x\": [1, 2.5], \"y\": {\"z\": null}}\n{\"path\": 7, \"x\": NaN}\n",
      "lTo remove:\npath\na.jpg,,\n\"b c.png\"\n",
      "lreason\tfile\nblurred\ta.jpg\n",
      "wscore >= 0.3 and \"my \"\"x\"\"\" not in (a, 'b c') or tags contains big dog"};
  for (auto& [name, column] : columns) {
    column.PadTo(kRowsInBlock);
    seeds.push_back("b" + column.Serialize());
  }
  ShardInfo shard{.samples = kRowsInBlock};
  seeds.push_back("f" + SerializeColumnFile(columns, shard).value());
  return seeds;
}

bool Fuzz(std::string_view input) {
  if (input.empty() || input.substr(1).starts_with("PAR1")) return false;  // Parquet goes to Python.
  const std::string_view rest = input.substr(1);
  switch (input[0]) {
    case kTable:
      return CheckTable(rest);
    case kList:
      return Accepted(ReadNameList(WriteScratch("file", rest), Listed::kPaths, {}));
    case kFilter:
      return CheckFilter(rest);
    case kBlock:
      return CheckBlock(rest);
    default:
      return Accepted(ParseColumnFile(rest));
  }
}

}  // namespace shardpack::testing
