#include "packer/input/table/name_list.h"

#include "common/base/file_names.h"
#include "common/base/text.h"
#include "packer/input/table/headings.h"
#include "packer/input/table/parquet.h"

namespace shardpack {
namespace {

std::optional<size_t> FindNames(const Record& header, Listed listed) {
  if (std::ranges::any_of(header.cells, HasImageExtension)) return std::nullopt;
  return listed == Listed::kIds ? FindHeading(header, "id") : FindPathHeading(header);
}

// A title has several words, and a name seldom has unless it is an image's.
bool MayBeTitle(std::string_view line) {
  return line.find_first_of(" :") != std::string_view::npos && !HasImageExtension(line);
}

absl::StatusOr<NameList> ReadJsonNames(std::string_view text, Listed listed) {
  NameList list;
  RETURN_IF_ERROR(ReadJsonRecords(text, [&](const Record& keys, const Record& values) {
    const std::optional<size_t> column = FindNames(keys, listed);
    if (!column)
      return Damaged("line %d names no sample; give it the key \"%s\"", keys.line,
                     listed == Listed::kIds ? "id" : "path");
    list.heading = keys.cells[*column];
    list.names.push_back({values.line, values.cells[*column]});
    return absl::OkStatus();
  }));
  return list;
}

// Nothing unless the text is a table with a header and several columns.
absl::StatusOr<std::optional<NameList>> ReadColumnOfNames(std::string_view text, Listed listed) {
  RecordReader reader(text);
  Record record;
  std::optional<size_t> column;
  for (size_t count = 0; !column; ++count) {
    if (reader.separator() == ' ' || count == kOpeningRecords || !reader.Next(record).value_or(false))
      return std::nullopt;
    if (record.cells.size() > 1) column = FindNames(record, listed);
    const bool has_one_cell = std::ranges::count(record.cells, "") + 1 == std::ssize(record.cells);
    const bool is_title = std::ranges::any_of(record.cells, MayBeTitle) ||
                          (has_one_cell && !HasImageExtension(record.cells[0]));
    if (!column && !is_title) return std::nullopt;
  }
  NameList list{record.cells[*column]};
  for (const Record header = record;;) {
    ASSIGN_OR_RETURN(const bool more, reader.Next(record));
    if (!more) return list;
    if (record.cells.size() > header.cells.size()) return TooManyCells(record, header.cells.size());
    if (*column < record.cells.size() && !record.cells[*column].empty() && record.cells != header.cells)
      list.names.push_back({record.line, record.cells[*column]});
  }
}

NameList ReadLinesOfNames(std::string_view text, Listed listed) {
  NameList list;
  bool may_have_header = true;
  for (const TextLine& line : SplitList(text)) {
    // A spreadsheet adds separators for its empty columns.
    const std::string_view bare =
        TrimCell(std::string_view(line.text).substr(0, line.text.find_last_not_of(",;\t") + 1));
    const std::vector<TextLine> cell = SplitList(bare.substr(bare.starts_with("=\"") ? 1 : 0));
    if (cell.empty() || (bare.starts_with("# ") && !HasImageExtension(bare)) || bare.starts_with("sep="))
      continue;
    if (may_have_header && FindNames({0, {cell[0].text}}, listed)) {
      list = {cell[0].text};
      may_have_header = false;
      continue;
    }
    may_have_header &= MayBeTitle(bare) && list.names.size() < kOpeningRecords;
    list.names.push_back({line.number, cell[0].text});
  }
  return list;
}

absl::StatusOr<NameList> ParseNameList(std::string_view text, Listed listed) {
  if (IsJsonTable(text)) return ReadJsonNames(text, listed);
  ASSIGN_OR_RETURN(auto column, ReadColumnOfNames(text, listed));
  return column ? *std::move(column) : ReadLinesOfNames(text, listed);
}

}  // namespace

absl::StatusOr<NameList> ReadNameList(const std::string& path, Listed listed, const TextReading& reading) {
  ASSIGN_OR_RETURN(const std::string text, ReadTableText(path, reading));
  absl::StatusOr<NameList> list = ParseNameList(text, listed);
  if (!list.ok()) return Annotate(list.status(), Printable(path) + ": ");
  return list;
}

}  // namespace shardpack
