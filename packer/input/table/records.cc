#include "packer/input/table/records.h"

#include <map>

#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {

std::string_view Unquoted(std::string_view cell) {
  cell = TrimCell(cell);
  const bool quoted = cell.size() >= 2 && cell.front() == '"' && cell.back() == '"';
  return quoted ? cell.substr(1, cell.size() - 2) : cell;
}

absl::Status TooManyColumns(uint32_t line) {
  return Unsupported("line %d is over the limit of %s columns; keep only those of the paths and the labels",
                     line, FormatCount(kMaxColumns));
}

absl::Status TooManyCells(const Record& row, size_t expected) {
  return Damaged(
      "line %d has %d cells where %d are expected; put quotes around a name that holds the separator",
      row.line, row.cells.size(), expected);
}

std::string_view TrimCell(std::string_view cell) {
  for (size_t before = 0; before != cell.size();) {
    before = cell.size();
    cell = Trim(cell);
    for (const std::string_view space : {"\xC2\xA0", "\xE2\x80\x8B", "\xE2\x80\xAF", "\xEF\xBB\xBF"}) {
      if (cell.starts_with(space)) cell.remove_prefix(space.size());
      if (cell.ends_with(space)) cell.remove_suffix(space.size());
    }
  }
  return cell;
}

RecordReader::RecordReader(std::string_view text, bool has_chosen_column)
    : rest_(text), words_(text, has_chosen_column) {
  // Excel declares the separator in a first line such as "sep=;".
  for (const std::string_view start : {"sep=", "\"sep="}) {
    const std::string_view first = text.substr(0, text.find('\n'));
    if (!first.starts_with(start) || first.size() == start.size()) continue;
    separator_ = first[start.size()];
    rest_.remove_prefix(first.size());
    return;
  }
  // Try each separator. Score it by the records of equal width, and by the cells that are an image's name.
  int best = 0;
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    RecordReader trial = *this;
    trial.separator_ = separator;
    std::map<size_t, int> widths;
    int commonest = 0, with_image = 0;
    Record record;
    for (size_t i = 0; i < kTrialRecords; ++i) {
      const absl::StatusOr<bool> more = trial.Next(record);
      if (!more.value_or(false)) break;
      if (record.cells.size() < 2) continue;
      commonest = std::max(commonest, ++widths[record.cells.size()]);
      with_image += std::any_of(record.cells.begin(), record.cells.end(), HasImageExtension);
    }
    // The space scores lower, because titles and class names contain spaces too.
    const int score = (commonest + with_image) * (separator == ' ' ? 2 : 3);
    if (score <= best) continue;
    best = score;
    separator_ = separator;
  }
}

absl::StatusOr<bool> RecordReader::Next(Record& record) {
  record.cells.clear();
  while (record.cells.empty() && !rest_.empty()) {
    record.line = line_;
    RETURN_IF_ERROR(separator_ == ' ' ? ReadWords(record.cells) : ReadCells(record.cells));
    while (!record.cells.empty() && record.cells.back().empty()) record.cells.pop_back();
  }
  return !record.cells.empty();
}

absl::Status RecordReader::ReadCells(std::vector<std::string>& cells) {
  const char ends[] = {separator_, '\n', '\0'};
  for (bool more = true; more;) {
    if (cells.size() == kMaxColumns) return TooManyColumns(line_);
    std::string cell;
    if (const size_t start = rest_.find_first_not_of(' ');
        start != std::string_view::npos && rest_[start] == '"') {
      rest_.remove_prefix(start);
      // Each iteration takes one quoted run. A doubled quote starts another, and adds a quote to the cell.
      for (bool first = true; rest_.starts_with('"'); first = false) {
        const size_t close = rest_.find('"', 1);
        if (close == std::string_view::npos)
          return Damaged("line %d: a quote is never closed; add or remove one", line_);
        cell += rest_.substr(first, close - first);
        rest_.remove_prefix(close + 1);
      }
      line_ += std::count(cell.begin(), cell.end(), '\n');
    }
    const size_t end = std::min(rest_.find_first_of(ends), rest_.size());
    cell += rest_.substr(0, end);
    // Spreadsheets write ="007" to keep leading zeros.
    cells.emplace_back(cell.starts_with("=\"") ? Unquoted(std::string_view(cell).substr(1)) : TrimCell(cell));
    more = end < rest_.size() && rest_[end] == separator_;
    rest_.remove_prefix(std::min(end + 1, rest_.size()));
  }
  ++line_;
  return absl::OkStatus();
}

absl::Status RecordReader::ReadWords(std::vector<std::string>& cells) {
  const size_t end = std::min(rest_.find('\n'), rest_.size());
  cells = words_.Split(rest_.substr(0, end));
  rest_.remove_prefix(std::min(end + 1, rest_.size()));
  if (cells.size() > kMaxColumns) return TooManyColumns(line_);
  ++line_;
  return absl::OkStatus();
}

}  // namespace shardpack
