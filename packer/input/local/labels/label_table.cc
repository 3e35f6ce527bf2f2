#include "packer/input/local/labels/label_table.h"

#include "absl/strings/str_join.h"
#include "common/base/file_names.h"
#include "common/base/text.h"
#include "packer/input/local/labels/label_columns.h"
#include "packer/input/table/cell_types.h"
#include "packer/input/table/headings.h"

namespace shardpack {
namespace {

// What the columns mean is judged from the first rows, up to this many cells.
constexpr size_t kCellsSurveyed = 100'000;

class TableParser {
 public:
  TableParser(LabelTable& table, const LabelOptions& options, const InputContext& context,
              const std::vector<std::string>* kept)
      : table_(table), options_(options), context_(context), kept_(kept) {}

  absl::Status Parse(std::string_view text) {
    RETURN_IF_ERROR(IsJsonTable(text) ? ParseJson(text) : ParseCells(text));
    if (!surveyed_.empty()) RETURN_IF_ERROR(Start());
    if (!extras_) return absl::OkStatus();
    std::vector<ColumnInfo> known = context_.known_columns;
    known.insert(known.begin(), {HeadingAt(columns_->path), {ValueKind::kText}});
    for (const auto& [column, separator] : tag_separators_)
      known.insert(known.begin(), {HeadingAt(column), {ValueKind::kText}});
    ASSIGN_OR_RETURN(Table extras, std::move(*extras_).Finish(known, context_.log));
    table_.extras = std::move(extras.columns);
    if (!table_.gives_labels) table_.extras.erase(HeadingAt(columns_->path));
    for (const auto& [column, separator] : tag_separators_) {
      if (const auto found = table_.extras.find(HeadingAt(column)); found != table_.extras.end())
        found->second = AsLists(found->second, separator);
    }
    return absl::OkStatus();
  }

 private:
  static Column AsLists(const Column& texts, char separator) {
    if (texts.type().is_list) return texts;
    Column lists;
    for (size_t row = 0; row < texts.size(); ++row) lists.Add(SplitTags(texts.At(row).Text(), separator));
    return lists;
  }

  std::string HeadingAt(size_t column) const {
    return column < header_.cells.size() ? FromLegacyText(header_.cells[column]) : "";
  }

  absl::Status ParseJson(std::string_view text) {
    return ReadJsonRecords(text, [&](const Record& keys, const Record& values) {
      // The first object's keys act as the header. Later objects may lack some of them.
      if (header_.cells.empty()) header_ = keys;
      if (keys.cells == header_.cells) return Take(values);
      Record row{values.line, std::vector<std::string>(header_.cells.size()), values.object};
      std::map<std::string, size_t> places;
      for (size_t i = 0; i < keys.cells.size(); ++i) places[HeaderWord(keys.cells[i])] = i;
      for (size_t column = 0; column < row.cells.size(); ++column) {
        if (const auto place = places.find(HeaderWord(header_.cells[column])); place != places.end())
          row.cells[column] = values.cells[place->second];
      }
      return Take(row);
    });
  }

  absl::Status ParseCells(std::string_view text) {
    RecordReader reader(text, !options_.label_column.empty());
    std::vector<Record> opening;
    Record record;
    while (opening.size() < kOpeningRecords) {
      ASSIGN_OR_RETURN(const bool more, reader.Next(record));
      if (!more) break;
      opening.push_back(record);
    }
    size_t first = 0;
    std::tie(header_, first) = FindStart(opening);
    for (size_t i = first; i < opening.size(); ++i) RETURN_IF_ERROR(Take(opening[i]));
    while (true) {
      ASSIGN_OR_RETURN(const bool more, reader.Next(record));
      if (!more) return absl::OkStatus();
      RETURN_IF_ERROR(Take(record));
    }
  }

  absl::Status Take(const Record& row) {
    const bool is_comment =
        row.cells[0].starts_with("# ") && std::ranges::none_of(row.cells, HasImageExtension);
    if (is_comment || row.cells == header_.cells) return absl::OkStatus();
    if (columns_) return AddRow(row);
    surveyed_.push_back(row);
    surveyed_cells_ += row.cells.size();
    return surveyed_cells_ < kCellsSurveyed ? absl::OkStatus() : Start();
  }

  // Returns the header, if any, and the index of the first row. Anything before them is skipped as a title.
  std::pair<Record, size_t> FindStart(const std::vector<Record>& records) const {
    const auto names_image = [](const Record& record) {
      return record.cells.size() > 1 &&
             std::any_of(record.cells.begin(), record.cells.end(), HasImageExtension);
    };
    const size_t first_image = std::find_if(records.begin(), records.end(), names_image) - records.begin();
    const bool has_images = first_image < records.size();
    for (size_t i = 0; i < first_image; ++i) {
      if (!LooksLikeHeader(records[i], options_)) continue;
      while (i + 1 < first_image && LooksLikeHeader(records[i + 1], options_)) ++i;
      // A row such as "17,target" looks like a header. If no row names an image, its digit shows it is data.
      const auto has_digit = [](const Record& record) {
        return record.cells.size() > 1 && record.cells[0].find_first_of("0123456789") != std::string::npos;
      };
      if (!has_images && has_digit(records[i])) break;
      return {records[i], i + 1};
    }
    if (has_images && first_image == 1 && records[0].cells.size() == records[1].cells.size() &&
        !IsDigits(records[0].cells.back())) {
      return {records[0], 1};
    }
    // R and some datasets leave out the heading of the paths.
    if (has_images && first_image > 0 && HasImageExtension(records[first_image].cells[0])) {
      Record header = records[first_image - 1];
      header.cells.insert(header.cells.begin(), "path");
      if (header.cells.size() == records[first_image].cells.size() && header.cells.size() > 3)
        return {header, first_image};
    }
    const auto is_row = [](const Record& record) { return record.cells.size() > 1; };
    const size_t first_row = std::find_if(records.begin(), records.end(), is_row) - records.begin();
    return {{}, first_row == records.size() ? 0 : first_row};
  }

  absl::Status Start() {
    const std::vector<Record> rows = std::exchange(surveyed_, {});
    width_ = (header_.cells.empty() ? rows[0] : header_).cells.size();
    ASSIGN_OR_RETURN(columns_, ChooseColumns(header_, rows, options_, kept_, context_));
    if (rows[0].cells.size() > width_) return TooManyCells(rows[0], width_);
    table_.path_heading = HeadingAt(columns_->path);
    table_.gives_labels = columns_->label.has_value();
    if (!table_.gives_labels) {
      KeepColumns(rows);
    } else if (kept_ != nullptr && !kept_->empty()) {
      extras_.emplace(table_.shown, *kept_);
    } else if (width_ - std::ranges::count(header_.cells, "") > 2 && !header_.cells.empty()) {
      context_.log(absl::StrFormat(
          "%s: taking paths from '%s' and labels from '%s', and no other column%s", table_.shown,
          Printable(table_.path_heading), Printable(HeadingAt(*columns_->label)),
          kept_ == nullptr ? "" : "; " + context_.spell("columns") + " keeps others"));
    }
    for (const Record& row : rows) RETURN_IF_ERROR(AddRow(row));
    return absl::OkStatus();
  }

  // For a table without labels.
  void KeepColumns(const std::vector<Record>& rows) {
    const bool has_header = !header_.cells.empty();
    const std::vector<size_t> named = FindLabelHeadings(header_, columns_->path);
    std::vector<std::string> described;
    header_.cells.resize(width_);
    for (size_t i = 0; i < width_; ++i) {
      if (i == columns_->path) continue;
      const Meaning meaning = columns_->meanings[i];
      constexpr const char* kUsualNames[] = {"value", "tags", "caption", "value", "split"};
      if (!has_header)
        header_.cells[i] = kUsualNames[static_cast<int>(meaning)] + (width_ > 2 ? std::to_string(i + 1) : "");
      if (meaning == Meaning::kClasses || header_.cells[i].empty()) continue;
      described.push_back(absl::StrFormat("'%s' holds %s", Printable(HeadingAt(i)), MeaningName(meaning)));
      std::vector<std::string_view> cells;
      cells.reserve(rows.size());
      for (const Record& row : rows)
        cells.push_back(i < row.cells.size() ? row.cells[i] : std::string_view());
      if (meaning == Meaning::kTags) tag_separators_[i] = TagSeparator(cells);
    }
    extras_.emplace(table_.shown, std::vector<std::string>());
    if (!options_.label_column.empty() || described.empty()) return;
    const std::string note = absl::StrFormat("%s: %s, so the table gives columns and no labels", table_.shown,
                                             absl::StrJoin(described, ", ").substr(0, 400));
    if (named.empty() && (has_header || width_ > 2))
      return context_.log(note + "; " + context_.spell("label_column") + " takes classes from a column");
    const std::string column = has_header ? HeadingAt(named[0]) : std::to_string(2 - columns_->path);
    context_.log(absl::StrFormat(
        "warning: %s; %s says that this is right.%s", note, context_.spell("label_column", "none"),
        context_.invocation.OfferInstead("If each value is a class", {{"label_column", column}})));
  }

  absl::Status AddRow(const Record& row) {
    const auto cell = [&](size_t column) {
      return column < row.cells.size() ? std::string_view(row.cells[column]) : "";
    };
    const std::string_view path = cell(columns_->path), label = cell(columns_->label.value_or(SIZE_MAX));
    if (row.cells.size() > width_ && options_.label_column.empty()) return TooManyCells(row, width_);
    if (label.starts_with('[') || label.starts_with('{') || label.find('\n') != std::string_view::npos) {
      return Damaged("line %d: %s is not one label; a sample has a single class, so keep lists as a column",
                     row.line, Printable(label.substr(0, 80)));
    }
    const std::string_view first = columns_->is_boxes ? label.substr(0, label.find(' ')) : label;
    if (std::max(path.size(), first.size()) > kLongestPath) {
      return Unsupported(
          "line %d has a path or a label over the limit of %d bytes; choose the right columns with %s and %s",
          row.line, kLongestPath, context_.spell("path_column"), context_.spell("label_column"));
    }
    const uint32_t extra = extras_ ? extras_->rows() : 0;
    if (extras_ && !header_.cells.empty())
      RETURN_IF_ERROR(row.object.empty() ? extras_->AddCells(header_, row)
                                         : extras_->AddJson(row.object, row.line));
    table_.Add(path, AsLabel(first), row.line, extra);
    if (!columns_->is_boxes) return absl::OkStatus();
    // If an image has boxes of several classes, add a row for each, so that they are reported as a conflict.
    for (size_t at = label.find(" n"); at != std::string_view::npos; at = label.find(" n", at + 1)) {
      const std::string_view other = label.substr(at + 1, first.size());
      if (other != first && IsWordNetId(other)) table_.Add(path, std::string(other), row.line, extra);
    }
    return absl::OkStatus();
  }

  LabelTable& table_;
  const LabelOptions& options_;
  const InputContext& context_;
  const std::vector<std::string>* const kept_;
  Record header_;
  std::vector<Record> surveyed_;  // The rows that wait until the columns are chosen.
  size_t surveyed_cells_ = 0;
  std::optional<LabelColumns> columns_;
  std::map<size_t, char> tag_separators_;
  size_t width_ = 0;
  std::optional<TableBuilder> extras_;
};

}  // namespace

std::vector<std::string_view> LabelTable::Paths() const {
  std::vector<std::string_view> written;
  written.reserve(rows.size());
  for (const Row& row : rows) written.push_back(row.path);
  return written;
}

std::vector<bool> LabelTable::FindMissing() const {
  const auto is_no_number = [](const std::string& text) {
    return text.starts_with('#') || text == "-1" || IsMissingNumber(text);
  };
  size_t numbers = 0, words = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    numbers += IsDigits(labels[i]);
    words += !IsDigits(labels[i]) && !labels[i].empty() && !is_no_number(labels[i]);
  }
  // If -1 goes with only one other number, it is a class of a binary dataset, not a missing label.
  const bool has_only_numbers = words == 0 && (numbers > 1 || !labels.contains("-1"));
  std::vector<bool> missing(labels.size());
  for (size_t i = 0; i < labels.size(); ++i)
    missing[i] =
        labels[i].empty() || IsSpreadsheetError(labels[i]) || (has_only_numbers && is_no_number(labels[i]));
  return missing;
}

absl::StatusOr<LabelTable> ParseLabelTable(std::string_view text, const std::string& shown,
                                           const LabelOptions& options, const InputContext& context,
                                           const std::vector<std::string>* kept) {
  LabelTable table{.shown = shown};
  RETURN_IF_ERROR(Annotate(TableParser(table, options, context, kept).Parse(text), shown + ": "));
  if (table.rows.empty()) return Damaged("%s has no rows; give a path and a label on each line", shown);
  return table;
}

}  // namespace shardpack
