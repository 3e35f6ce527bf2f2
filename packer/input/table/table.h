// Tables of typed columns, from CSV, TSV, JSON Lines and Parquet.
#pragma once

#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/base/text_file.h"
#include "common/format/column.h"
#include "packer/input/table/records.h"

namespace shardpack {

struct Table {
  std::string shown;  // The file, for messages.
  ColumnSet columns;
  std::vector<uint32_t> lines;  // Of each row.
};

// Collects a table's rows. Errors give the line, but not the file.
class TableBuilder {
 public:
  // Keeps only the columns whose headings are like those `wanted`, under those names, or all if it is empty.
  TableBuilder(std::string shown, std::vector<std::string> wanted)
      : table_{std::move(shown)}, wanted_(std::move(wanted)) {}

  size_t rows() const { return table_.lines.size(); }
  // The header must be the same in each call.
  absl::Status AddCells(const Record& header, const Record& row);
  absl::Status AddJson(std::string_view object, uint32_t line);

  // `known` lists the columns whose types are settled.
  absl::StatusOr<Table> Finish(const std::vector<ColumnInfo>& known, const Log& log) &&;

 private:
  // Null if the column is not wanted.
  absl::StatusOr<Column*> ColumnFor(const std::string& heading, ColumnType type);

  Table table_;
  std::vector<std::string> wanted_;
  std::map<std::string, Column*> by_heading_;
  std::vector<Column*> by_position_;
};

struct KeyedTable : Table {
  std::string key_name;
  Column keys;  // They are not among the columns.
};

struct TableChoice {
  std::string key;  // The heading of the keys. If it is empty, one such as "path" is looked for.
  std::vector<std::string> columns;  // All if it is empty.
  // The columns whose types are settled. Keys are text, unless their column is among `key_types`.
  std::vector<ColumnInfo> known, key_types;
};

absl::StatusOr<KeyedTable> ReadKeyedTable(const std::string& path, const TableChoice& choice,
                                          const TextReading& reading);

}  // namespace shardpack
