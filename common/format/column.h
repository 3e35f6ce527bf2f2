#pragma once

#include <bit>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/format/column_type.h"

namespace shardpack {

// The cells of one column, for the samples of a shard or the rows of a table.
class Column {
 public:
  explicit Column(ColumnType type = {}, size_t nulls = 0) : type_(type) { PadTo(nulls); }

  ColumnType type() const { return type_; }
  size_t size() const { return present_.size(); }
  bool has(size_t row) const { return present_[row] != 0; }
  bool has_any() const { return std::ranges::count(present_, 0) < std::ssize(present_); }
  Cell At(size_t row) const;
  size_t memory_bytes() const { return size() + 8 * (list_ends_.size() + words_.size()) + text_.size(); }

  // Widens the column if the cell needs that.
  void Add(const Cell& cell);
  void PadTo(size_t rows);  // With nulls.
  void Widen(ColumnType type);

  // For loops over many rows. A row's values have the numbers from begin(row) up to end(row), so in a column
  // that holds no lists, a value has its row's number.
  size_t begin(size_t row) const { return !type_.is_list ? row : row == 0 ? 0 : list_ends_[row - 1]; }
  size_t end(size_t row) const { return type_.is_list ? list_ends_[row] : row + has(row); }
  int64_t integer(size_t value) const { return static_cast<int64_t>(words_[value]); }
  double real(size_t value) const {
    return type_.kind == ValueKind::kFloat ? std::bit_cast<double>(words_[value]) : integer(value);
  }
  std::string_view text(size_t value) const {
    const size_t start = value == 0 ? 0 : words_[value - 1];
    return std::string_view(text_).substr(start, words_[value] - start);
  }

  // A column's block before compression, as docs/reference/format.md specifies it.
  std::string Serialize() const;
  static absl::StatusOr<Column> Parse(std::string_view block, ColumnType type, size_t rows);

 private:
  void AddValue(const Scalar& value);

  ColumnType type_;
  std::vector<uint8_t> present_;
  std::vector<uint64_t> list_ends_;
  std::vector<uint64_t> words_;  // A number's bits, or the end of a text in `text_`.
  std::string text_;
};

// Columns by their names.
using ColumnSet = std::map<std::string, Column, ColumnNameLess>;

// Adds the cells that are not null as row number `row`, after nulls for any rows that a column lacks.
void AddRow(ColumnSet& columns, size_t row, const NamedCells& cells);
// The cells of a row that are not null, except that of the column without a name.
NamedCells RowOf(const ColumnSet& columns, size_t row);

}  // namespace shardpack
