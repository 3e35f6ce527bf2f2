#include "packer/input/local/labels/label_columns.h"

#include "absl/strings/str_join.h"
#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/limits.h"
#include "packer/input/table/headings.h"

namespace shardpack {
namespace {

constexpr size_t kMostColumnsOffered = 3;

std::string ListOf(const Record& record) {
  return Printable(absl::StrJoin(record.cells, ", ").substr(0, 200));
}

class ColumnChooser {
 public:
  ColumnChooser(const Record& header, std::span<const Record> rows, const std::vector<std::string>* kept,
                const InputContext& context)
      : header_(header),
        rows_(rows),
        kept_(kept),
        context_(context),
        shown_(header.cells.empty() ? rows[0] : header),
        width_(std::max(header.cells.size(), rows[0].cells.size())) {}

  absl::StatusOr<LabelColumns> Run(const LabelOptions& options) {
    columns_.path = GuessPath();
    if (!options.path_column.empty()) {
      ASSIGN_OR_RETURN(columns_.path, FindNamed(options.path_column, "path_column"));
    }
    if (options.label_column.empty()) {
      RETURN_IF_ERROR(GuessLabel(!options.classes.empty()));
    } else if (kept_ == nullptr || options.label_column != "none" || FindHeading(header_, "none")) {
      ASSIGN_OR_RETURN(columns_.label, FindNamed(options.label_column, "label_column"));
    }
    columns_.is_boxes = columns_.label && HoldsBoxes(*columns_.label);
    for (size_t i = 0; !columns_.label && i < width_; ++i) {
      const Meaning meaning = MeaningAt(i);
      const bool has_tags = meaning == Meaning::kClasses && !FindJoinedLabels(CellsAt(i)).empty();
      columns_.meanings.push_back(has_tags ? Meaning::kTags : meaning);
    }
    return columns_;
  }

 private:
  std::string Heading(size_t column) const {
    return column < header_.cells.size() ? header_.cells[column] : "";
  }

  std::vector<std::string_view> CellsAt(size_t column) const {
    std::vector<std::string_view> cells;
    for (const Record& row : rows_)
      cells.push_back(column < row.cells.size() ? row.cells[column] : std::string_view());
    return cells;
  }

  bool HoldsBoxes(size_t column) const { return HeaderWord(Heading(column)) == "predictionstring"; }

  Meaning MeaningAt(size_t column) const {
    return HoldsBoxes(column) ? Meaning::kClasses : MeaningOf(Heading(column), CellsAt(column));
  }

  bool CountsRows(size_t column) const {
    const std::vector<std::string_view> cells = CellsAt(column);
    const auto breaks_count = [](std::string_view a, std::string_view b) {
      return ParseInteger<uint32_t>(a).value_or(0) + int64_t{1} != ParseInteger<uint32_t>(b).value_or(0);
    };
    return cells.size() > 2 && std::ranges::adjacent_find(cells, breaks_count) == cells.end();
  }

  absl::StatusOr<size_t> FindNamed(const std::string& name, std::string_view option) const {
    if (const std::optional<size_t> named = FindHeading(header_, name)) return *named;
    if (const std::optional<size_t> number = ParseInteger<size_t>(name);
        number && *number >= 1 && *number <= width_)
      return *number - 1;
    return InvalidArgument("there is no column '%s' for %s; give a number from 1 to %d%s", Printable(name),
                           context_.spell(option), width_,
                           header_.cells.empty() ? "" : ", or one of " + ListOf(header_));
  }

  size_t GuessPath() const {
    const std::vector<std::string>& first = rows_[0].cells;
    const std::vector<size_t> named = FindPathHeadings(header_),
                              labels = FindLabelHeadings(header_, SIZE_MAX);
    for (const size_t i : named) {
      if (i < first.size() && HasImageExtension(first[i])) return i;
    }
    if (const auto image = std::ranges::find_if(first, HasImageExtension); image != first.end())
      return image - first.begin();
    if (!named.empty()) return named[0];
    size_t column = 0;
    while (column + 1 < first.size() && (first[column].empty() || (!labels.empty() && column == labels[0])))
      ++column;
    return column;
  }

  absl::Status GuessLabel(bool are_classes_listed) {
    std::vector<size_t> candidates = FindLabelHeadings(header_, columns_.path);
    // A column without a name is a spreadsheet's margin or a data frame's index.
    for (size_t i = 0, ranked = candidates.size(); ranked == 0 && i < shown_.cells.size(); ++i) {
      if (i != columns_.path && !shown_.cells[i].empty()) candidates.push_back(i);
    }
    if (candidates.empty()) {
      return Damaged("line %d has no column of labels (%s); give a path and a label on each line",
                     shown_.line, ListOf(shown_));
    }
    if (kept_ != nullptr && candidates.size() > 1) {
      std::erase_if(candidates, [&](size_t i) { return FindHeading({0, *kept_}, Heading(i)).has_value(); });
    }
    const size_t count = candidates.size();
    if (kept_ != nullptr && !are_classes_listed)
      std::erase_if(candidates, [&](size_t i) { return MeaningAt(i) != Meaning::kClasses; });
    const auto is_row_id = [&](size_t i) {
      return IsOneOf(HeaderWord(Heading(i)), {"id", "index", "idx", "row"}) && CountsRows(i);
    };
    if (!candidates.empty() && (count > 1 || (kept_ != nullptr && is_row_id(candidates[0]))))
      return AskForLabel(std::move(candidates));
    if (!candidates.empty()) columns_.label = candidates[0];
    return absl::OkStatus();
  }

  absl::Status AskForLabel(std::vector<size_t> candidates) const {
    std::stable_partition(candidates.begin(), candidates.end(), [&](size_t i) { return !CountsRows(i); });
    candidates.resize(std::min(candidates.size(), kMostColumnsOffered));
    std::string offers;
    for (const size_t label : candidates) {
      const std::string name = Heading(label).empty() ? std::to_string(label + 1) : Heading(label);
      Invocation::Options added = {{"label_column", name}};
      std::vector<std::string> others = kept_ != nullptr ? *kept_ : std::vector<std::string>();
      for (size_t i = 0; kept_ != nullptr && i < header_.cells.size(); ++i) {
        if (i != label && i != columns_.path && CheckColumnName(Heading(i)).ok() &&
            Heading(i).find(',') == std::string::npos)
          others.push_back(Heading(i));
      }
      if (!others.empty()) added.emplace_back("columns", absl::StrJoin(others, ","));
      offers += context_.invocation.Offer("If column " + Printable(name) + " holds the labels", added);
    }
    if (kept_ != nullptr)
      offers += context_.invocation.Offer("To keep them all as columns, without labels",
                                          {{"label_column", "none"}});
    return InvalidArgument("line %d leaves open which column holds the labels (%s).%s", shown_.line,
                           ListOf(shown_), offers);
  }

  const Record& header_;
  const std::span<const Record> rows_;
  const std::vector<std::string>* const kept_;
  const InputContext& context_;
  const Record& shown_;
  const size_t width_;
  LabelColumns columns_;
};

}  // namespace

bool LooksLikeHeader(const Record& record, const LabelOptions& options) {
  if (record.cells.size() < 2 || std::ranges::any_of(record.cells, HasImageExtension)) return false;
  return std::ranges::any_of(record.cells, [&](const std::string& cell) {
    const std::string word = HeaderWord(cell);
    const bool is_named = word == HeaderWord(options.path_column) || word == HeaderWord(options.label_column);
    return IsKnownHeading(cell) || (is_named && !word.empty() && !IsDigits(word));
  });
}

absl::StatusOr<LabelColumns> ChooseColumns(const Record& header, std::span<const Record> rows,
                                           const LabelOptions& options, const std::vector<std::string>* kept,
                                           const InputContext& context) {
  return ColumnChooser(header, rows, kept, context).Run(options);
}

}  // namespace shardpack
