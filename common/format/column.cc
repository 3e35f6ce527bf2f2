#include "common/format/column.h"

#include <cmath>
#include <numeric>

#include "common/base/bytes.h"

namespace shardpack {
namespace {

constexpr size_t kWordBytes = sizeof(uint64_t);

// Writes every word's first byte, then every second byte and so on, since like bytes compress better
// together.
void AppendPlanes(std::string& out, const std::vector<uint64_t>& words) {
  size_t at = out.size();
  out.resize(at + words.size() * kWordBytes);
  for (size_t plane = 0; plane < kWordBytes; ++plane) {
    for (const uint64_t word : words) out[at++] = static_cast<char>(word >> 8 * plane);
  }
}

bool ReadPlanes(ByteReader& reader, uint64_t count, std::vector<uint64_t>& words) {
  if (count > reader.remaining() / kWordBytes) return false;
  const auto* planes = reinterpret_cast<const uint8_t*>(reader.Bytes(count * kWordBytes).data());
  words.resize(count);
  for (size_t i = 0; i < count; ++i) {
    uint64_t word = 0;
    for (size_t plane = 0; plane < kWordBytes; ++plane)
      word |= uint64_t{planes[plane * count + i]} << 8 * plane;
    words[i] = word;
  }
  return true;
}

std::vector<uint64_t> LengthsOf(std::vector<uint64_t> ends) {
  std::adjacent_difference(ends.begin(), ends.end(), ends.begin());
  return ends;
}

// Turns lengths into ends, and returns the last. Nothing if that would pass `most`.
std::optional<uint64_t> AddUpLengths(std::vector<uint64_t>& lengths, uint64_t most) {
  uint64_t end = 0;
  for (uint64_t& length : lengths) {
    if (length > most - end) return std::nullopt;
    length = end += length;
  }
  return end;
}

}  // namespace

Cell Column::At(size_t row) const {
  Cell cell{.is_list = type_.is_list && has(row)};
  for (size_t value = begin(row); has(row) && value < end(row); ++value) {
    switch (type_.kind) {
      case ValueKind::kBool:
        cell.values.emplace_back(integer(value) != 0);
        break;
      case ValueKind::kInteger:
        cell.values.emplace_back(integer(value));
        break;
      case ValueKind::kFloat:
        cell.values.emplace_back(real(value));
        break;
      case ValueKind::kText:
        cell.values.emplace_back(std::string(text(value)));
        break;
    }
  }
  return cell;
}

void Column::Add(const Cell& cell) {
  if (cell.is_null()) return PadTo(size() + 1);
  Widen(cell.type());
  for (const Scalar& value : cell.values) AddValue(value);
  present_.push_back(1);
  if (type_.is_list) list_ends_.push_back(words_.size());
}

void Column::AddValue(const Scalar& value) {
  if (type_.kind == ValueKind::kText) {
    const auto* text = std::get_if<std::string>(&value);
    text_ += text != nullptr ? *text : Cell::Of(value).Json();
    return words_.push_back(text_.size());
  }
  if (const auto* real = std::get_if<double>(&value)) return words_.push_back(std::bit_cast<uint64_t>(*real));
  const int64_t whole =
      std::holds_alternative<bool>(value) ? std::get<bool>(value) : std::get<int64_t>(value);
  words_.push_back(type_.kind == ValueKind::kFloat ? std::bit_cast<uint64_t>(static_cast<double>(whole))
                                                   : static_cast<uint64_t>(whole));
}

void Column::PadTo(size_t rows) {
  if (rows <= size()) return;
  present_.resize(rows);
  if (type_.is_list) {
    list_ends_.resize(rows, words_.size());
  } else {
    words_.resize(rows, text_.size());
  }
}

void Column::Widen(ColumnType type) {
  if (type_.With(type) == type_) return;
  Column wider(type_.With(type));
  for (size_t row = 0; row < size(); ++row) wider.Add(At(row));
  *this = std::move(wider);
}

std::string Column::Serialize() const {
  std::string block(present_.begin(), present_.end());
  AppendPlanes(block, LengthsOf(list_ends_));
  AppendPlanes(block, type_.kind == ValueKind::kText ? LengthsOf(words_) : words_);
  return block + text_;
}

absl::StatusOr<Column> Column::Parse(std::string_view block, ColumnType type, size_t rows) {
  Column column(type);
  ByteReader reader(block);
  const std::string_view present = reader.Bytes(rows);
  column.present_.assign(present.begin(), present.end());
  std::optional<uint64_t> values = rows, text_bytes = 0;
  if (type.is_list) {
    values = ReadPlanes(reader, rows, column.list_ends_) ? AddUpLengths(column.list_ends_, block.size())
                                                         : std::nullopt;
  }
  const bool has_values = values && ReadPlanes(reader, *values, column.words_);
  if (type.kind == ValueKind::kText) text_bytes = AddUpLengths(column.words_, block.size());
  column.text_ = reader.Bytes(text_bytes.value_or(UINT64_MAX));
  const auto is_nan = [](uint64_t word) { return std::isnan(std::bit_cast<double>(word)); };
  if (!has_values || !reader.finished() ||
      (type.kind == ValueKind::kFloat && std::ranges::any_of(column.words_, is_nan))) {
    return Damaged("a column's block is malformed");
  }
  return column;
}

void AddRow(ColumnSet& columns, size_t row, const NamedCells& cells) {
  for (const auto& [name, cell] : cells) {
    if (cell.is_null()) continue;
    Column& column = columns[name];
    column.PadTo(row);
    if (column.size() == row) column.Add(cell);
  }
}

NamedCells RowOf(const ColumnSet& columns, size_t row) {
  NamedCells cells;
  for (const auto& [name, column] : columns) {
    if (!name.empty() && row < column.size() && column.has(row)) cells.emplace_back(name, column.At(row));
  }
  return cells;
}

}  // namespace shardpack
