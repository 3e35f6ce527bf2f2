// The types of columns, which hold one value, or null, for each sample.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

// Each kind can hold the values of those before it. The numbers are stored, and match Scalar's alternatives.
enum class ValueKind : uint8_t { kBool, kInteger, kFloat, kText };

struct ColumnType {
  ValueKind kind = ValueKind::kBool;
  bool is_list = false;

  // The narrowest type that holds the values of both.
  ColumnType With(ColumnType other) const { return {std::max(kind, other.kind), is_list || other.is_list}; }
  // Whether values of `other` can join a column of this type, and leave its own what they are.
  bool CanTake(ColumnType other) const {
    return (is_list || !other.is_list) && (kind == ValueKind::kText || other.kind != ValueKind::kText);
  }
  bool is_number() const { return kind != ValueKind::kText && !is_list; }

  std::string Name() const;  // "float", "text list"
  static std::optional<ColumnType> Named(std::string_view name);
  bool operator==(const ColumnType&) const = default;
};

// Names that differ only in the case of ASCII letters are the same.
struct ColumnNameLess {
  using is_transparent = void;
  bool operator()(std::string_view a, std::string_view b) const;
};
inline bool IsSameColumnName(std::string_view a, std::string_view b) {
  return a.size() == b.size() && !ColumnNameLess()(a, b) && !ColumnNameLess()(b, a);
}

struct ColumnInfo {
  std::string name;
  ColumnType type;
  bool from_json = false;  // An append takes its values from the samples' JSON too.
  std::string grouped_by;  // The column whose groups `shardpack split` kept together in this one.

  bool operator==(const ColumnInfo&) const = default;
};

// Adds the columns that `known` lacks, and widens the types of the others. `known` stays sorted by name.
void MergeColumns(std::vector<ColumnInfo>& known, const std::vector<ColumnInfo>& more);

// Fails if merging would turn a column's numbers into text, or its values into lists.
absl::Status CheckColumnsFit(const std::vector<ColumnInfo>& known, std::string_view known_shown,
                             const std::vector<ColumnInfo>& more, std::string_view more_shown);

// Null if there is none.
const ColumnInfo* FindColumn(const std::vector<ColumnInfo>& columns, std::string_view name);

// The columns that every dataset has. Their values come from its indexes.
inline constexpr std::string_view kWidthColumn = "image_width", kHeightColumn = "image_height",
                                  kContentColumn = "content_hash";
const std::vector<ColumnInfo>& BuiltInColumns();
// The size of an image before it was shrunk. img2dataset uses these names too.
inline constexpr const char *kOriginalWidthColumn = "original_width",
                            *kOriginalHeightColumn = "original_height";

using Scalar = std::variant<bool, int64_t, double, std::string>;

// One sample's value in one column: null, a scalar or a list.
struct Cell {
  std::vector<Scalar> values;
  bool is_list = false;

  // NaN gives null.
  static Cell Of(Scalar value);
  bool is_null() const { return !is_list && values.empty(); }
  ColumnType type() const;

  std::string Json() const;
  std::string Text() const;  // As in a table: a text without quotes, and nothing for null.
  bool operator==(const Cell&) const = default;
};

// One sample's values, each with its column's name.
using NamedCells = std::vector<std::pair<std::string, Cell>>;

}  // namespace shardpack
