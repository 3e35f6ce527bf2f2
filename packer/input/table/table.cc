#include "packer/input/table/table.h"

#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/base/text_file.h"
#include "common/base/units.h"
#include "common/format/flat_json.h"
#include "common/format/limits.h"
#include "packer/input/table/cell_types.h"
#include "packer/input/table/headings.h"
#include "packer/input/table/parquet.h"

namespace shardpack {
namespace {

// Reads a table's text into a builder, which it makes once it has seen which heading is that of the keys.
class KeyedTableParser {
 public:
  KeyedTableParser(std::string shown, const TableChoice& choice)
      : shown_(std::move(shown)), choice_(choice) {}

  absl::StatusOr<KeyedTable> Parse(std::string_view text, const Log& log) {
    RETURN_IF_ERROR(IsJsonTable(text) ? ParseJson(text) : ParseCells(text));
    if (!builder_ || builder_->rows() == 0)
      return Damaged("it has no rows; give a header, and a line for each sample");
    std::vector<ColumnInfo> known = choice_.known;
    const ColumnInfo* joined = FindColumn(choice_.key_types, key_);
    known.insert(known.begin(), {key_, joined != nullptr ? joined->type : ColumnType{ValueKind::kText}});
    ASSIGN_OR_RETURN(Table table, std::move(*builder_).Finish(known, log));
    KeyedTable keyed{std::move(table), key_, Column(known[0].type)};
    keyed.keys = std::move(keyed.columns.extract(key_).mapped());
    keyed.keys.Widen(known[0].type);
    for (const std::string& name : choice_.columns) {
      if (!keyed.columns.contains(name) && name != key_)
        return InvalidArgument("it has no column '%s'; check the spelling", Printable(name));
    }
    return keyed;
  }

 private:
  // Whether the record is the header.
  bool Start(const Record& record) {
    std::optional<size_t> key =
        choice_.key.empty() ? FindPathHeading(record) : FindHeading(record, choice_.key);
    if (!key) return false;
    key_ = FromLegacyText(record.cells[*key]);
    std::vector<std::string> wanted = choice_.columns;
    if (!wanted.empty()) wanted.insert(wanted.begin(), key_);
    builder_.emplace(shown_, std::move(wanted));
    return true;
  }

  absl::Status NoKeys(const Record& first) const {
    return InvalidArgument(
        "it has no column %s, as it starts with %s; give it a header, and name its column of paths or keys "
        "with --on",
        choice_.key.empty() ? "such as 'path' or 'key'" : "'" + Printable(choice_.key) + "'",
        Printable(absl::StrJoin(first.cells, ", ").substr(0, 200)));
  }

  absl::Status ParseJson(std::string_view text) {
    return ForEachJsonObject(text, [&](std::string_view object, uint32_t line) -> absl::Status {
      if (!builder_) {
        const absl::StatusOr<NamedCells> cells = ParseJsonRow(object);
        if (!cells.ok()) return MalformedJsonRow(line, cells.status());
        Record keys;
        for (const auto& [name, cell] : *cells) keys.cells.push_back(name);
        if (!Start(keys)) return NoKeys(keys);
      }
      return builder_->AddJson(object, line);
    });
  }

  absl::Status ParseCells(std::string_view text) {
    RecordReader reader(text);
    Record first, header, row;
    for (size_t count = 0;; ++count) {
      ASSIGN_OR_RETURN(const bool more, reader.Next(row));
      if (!builder_ && count > 0 && (!more || count == kOpeningRecords)) return NoKeys(first);
      if (!more) return absl::OkStatus();
      if (first.cells.size() < 2) first = row;
      if (row.cells[0].starts_with("# ") && builder_ && row.cells.size() != header.cells.size()) continue;
      if (!builder_) {
        if (row.cells.size() > 1 && Start(row)) header = row;
      } else if (row.cells != header.cells) {
        RETURN_IF_ERROR(builder_->AddCells(header, row));
      }
    }
  }

  const std::string shown_;
  const TableChoice& choice_;
  std::string key_;
  std::optional<TableBuilder> builder_;
};

}  // namespace

absl::StatusOr<Column*> TableBuilder::ColumnFor(const std::string& heading, ColumnType type) {
  if (const auto found = by_heading_.find(heading); found != by_heading_.end()) return found->second;
  std::string name = FromLegacyText(heading);
  if (!wanted_.empty()) {
    const std::optional<size_t> place = FindHeading({0, wanted_}, name);
    name = place ? wanted_[*place] : "";
  }
  // A column without a name is a spreadsheet's margin or a data frame's index.
  if (name.empty()) return by_heading_[heading] = nullptr;
  if (table_.columns.size() > kMaxDatasetColumns)
    return Unsupported("it has over the limit of %s columns; choose some with --columns",
                       FormatCount(kMaxDatasetColumns));
  return by_heading_[heading] = &table_.columns.try_emplace(name, type).first->second;
}

absl::Status TableBuilder::AddCells(const Record& header, const Record& row) {
  for (size_t i = by_position_.size(); i < header.cells.size(); ++i) {
    ASSIGN_OR_RETURN(Column * column, ColumnFor(header.cells[i], {ValueKind::kText}));
    if (column != nullptr && std::ranges::count(by_position_, column) > 0)
      return Damaged("line %d has the heading '%s' twice; rename one", header.line,
                     Printable(header.cells[i]));
    by_position_.push_back(column);
  }
  if (row.cells.size() > header.cells.size()) return TooManyCells(row, header.cells.size());
  for (size_t i = 0; i < by_position_.size(); ++i) {
    const bool is_empty = i >= row.cells.size() || row.cells[i].empty();
    if (by_position_[i] != nullptr)
      by_position_[i]->Add(is_empty ? Cell() : Cell::Of(FromLegacyText(row.cells[i])));
  }
  table_.lines.push_back(row.line);
  return absl::OkStatus();
}

absl::Status TableBuilder::AddJson(std::string_view object, uint32_t line) {
  const absl::StatusOr<NamedCells> cells = ParseJsonRow(object);
  if (!cells.ok()) return MalformedJsonRow(line, cells.status());
  for (const auto& [key, cell] : *cells) {
    ASSIGN_OR_RETURN(Column * column, ColumnFor(key, {}));
    if (column == nullptr) continue;
    if (column->size() > rows())
      return Damaged("line %d has the key '%s' twice, in different spellings; rename one", line,
                     Printable(key));
    column->PadTo(rows());
    column->Add(cell);
  }
  table_.lines.push_back(line);
  return absl::OkStatus();
}

absl::StatusOr<Table> TableBuilder::Finish(const std::vector<ColumnInfo>& known, const Log& log) && {
  for (auto& [name, column] : table_.columns) column.PadTo(rows());
  if (!by_position_.empty()) RETURN_IF_ERROR(InferTypes(table_, known, log));
  return std::move(table_);
}

absl::StatusOr<KeyedTable> ReadKeyedTable(const std::string& path, const TableChoice& choice,
                                          const TextReading& reading) {
  ASSIGN_OR_RETURN(const std::string text, ReadTableText(path, reading));
  absl::StatusOr<KeyedTable> table = KeyedTableParser(Printable(path), choice).Parse(text, reading.log);
  if (!table.ok()) return Annotate(table.status(), Printable(path) + ": ");
  return table;
}

}  // namespace shardpack
