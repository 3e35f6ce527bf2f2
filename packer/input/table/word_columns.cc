#include "packer/input/table/word_columns.h"

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "common/base/file_names.h"
#include "packer/input/table/cell_types.h"
#include "packer/input/table/headings.h"

namespace shardpack {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::string_view kBlanks = " \t";

Words WordsOfLine(std::string_view line) {
  Words words;
  for (line = TrimCell(line); !line.empty() && words.size() <= kMaxColumns;) {
    const size_t close = line.starts_with('"') ? line.find('"', 1) : 0;
    words.push_back(line.substr(0, line.find_first_of(kBlanks, close == std::string_view::npos ? 0 : close)));
    line.remove_prefix(std::min(line.find_first_not_of(kBlanks, words.back().size()), line.size()));
  }
  return words;
}

// From the first word to the last, with the blanks between them.
std::string_view Through(std::string_view first, std::string_view last) {
  return {first.data(), last.data() + last.size()};
}

// A word that is never a part of a longer name if every row has one in that place.
bool StandsAlone(std::string_view word) {
  double number = 0;
  return absl::SimpleAtod(std::string(word), &number) || IsMissingNumber(word) ||
         SplitOrder(word) != kNoSplit;
}

bool EndsAsImage(std::string_view word) { return HasImageExtension(Unquoted(word)); }
bool NamesImage(const Words& words) { return std::ranges::any_of(words, EndsAsImage); }
bool HasSlash(std::string_view word) { return word.find_first_of("/\\") != std::string_view::npos; }
bool IsCommentLine(const Words& words) { return words[0].starts_with('#') && !NamesImage(words); }

// Joins the words that have a single space between them.
Words AtWideGaps(const Words& words) {
  Words cells;
  for (const std::string_view word : words) {
    if (!cells.empty() && cells.back().data() + cells.back().size() + 1 == word.data() &&
        word.data()[-1] == ' ') {
      cells.back() = Through(cells.back(), word);
    } else {
      cells.push_back(word);
    }
  }
  return cells;
}

// Joins the words of headings such as "file name", unless the first one heads a column of numbers.
Words AsHeadings(const Words& words, const Words& row) {
  Words headings;
  for (size_t i = 0; i < words.size(); ++i) {
    const bool is_column = row.size() == words.size() && StandsAlone(row[i]);
    const bool joins = i + 1 < words.size() && !is_column && IsKnownHeading(Through(words[i], words[i + 1]));
    headings.push_back(Through(words[i], words[i + joins]));
    i += joins;
  }
  return headings;
}

}  // namespace

WordColumns::WordColumns(std::string_view text, bool chosen) {
  std::vector<Words> rows;
  for (size_t lines = 0; !text.empty() && lines < kTrialRecords; ++lines) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (Words words = WordsOfLine(line); words.size() > 1) rows.push_back(std::move(words));
  }
  FindHeader(rows);
  // Titles and comments must not count as rows.
  std::erase_if(rows, IsCommentLine);
  const auto ends_in_number = [](const Words& row) { return StandsAlone(row.back()); };
  if (std::ranges::any_of(rows, NamesImage)) {
    std::erase_if(rows, std::not_fn(NamesImage));
  } else if (!rows.empty() && std::all_of(rows.begin() + 1, rows.end(), ends_in_number) && rows.size() > 1) {
    std::erase_if(rows, std::not_fn(ends_in_number));
  }
  if (!rows.empty()) Survey(rows, chosen);
}

// Takes the header, and all above it, out of the rows.
void WordColumns::FindHeader(std::vector<Words>& rows) {
  size_t end = 0;
  for (size_t i = 0; i + 1 < rows.size() && i < kOpeningRecords && !NamesImage(rows[i]); ++i) {
    if (std::ranges::any_of(rows[i], IsDigits) || std::ranges::none_of(rows[i], IsKnownHeading)) continue;
    const Words headings = AsHeadings(rows[i], rows.back()), wide = AtWideGaps(rows[i]);
    const bool is_aligned = wide.size() > 1 && wide.size() == AtWideGaps(rows.back()).size();
    if (!is_aligned && (headings.size() < 2 || headings.size() > rows.back().size())) continue;
    if (rows[i][0].starts_with('#') && headings.size() != rows.back().size()) continue;
    if (end > 0 && std::ranges::count_if(headings, IsKnownHeading) < 2) continue;
    header_ = is_aligned ? wide : headings;
    header_line_ = Through(rows[i].front(), rows[i].back());
    end = i + 1;
  }
  rows.erase(rows.begin(), rows.begin() + end);
}

void WordColumns::Survey(const std::vector<Words>& rows, bool chosen) {
  const auto all = [&](const auto& test) { return std::ranges::all_of(rows, test); };
  const size_t cells = header_.empty() ? AtWideGaps(rows[0]).size() : header_.size();
  is_aligned_ = cells > 1 && all([&](const Words& row) {
                  const Words wide = AtWideGaps(row);
                  return wide.size() == cells && std::ranges::none_of(wide, [](std::string_view cell) {
                           const Words words = WordsOfLine(cell);
                           return words.size() > 1 &&
                                  (EndsAsImage(words[0]) || std::ranges::all_of(words, StandsAlone));
                         });
                });
  const auto has_room = [&](const Words& row) { return leading_ + trailing_ + 1 < row.size(); };
  while (all([&](const Words& row) { return has_room(row) && StandsAlone(row[row.size() - 1 - trailing_]); }))
    ++trailing_;
  while (all([&](const Words& row) { return has_room(row) && StandsAlone(row[leading_]); })) ++leading_;

  width_ = header_.size();
  const bool is_even = all([&](const Words& row) { return row.size() == rows[0].size(); });
  const bool has_split_path = NamesImage(rows[0]) && !EndsAsImage(rows[0][0]) && !EndsAsImage(rows[0].back());
  if (chosen && header_.empty() && is_even && !has_split_path) width_ = rows[0].size();
  // The last word belongs to the name in "a.jpg Boeing 747", and in a list of "bullet train" and "freight
  // train".
  const bool ends_alike = all([&](const Words& row) { return row.back() == rows[0].back(); });
  const auto has_longer_name = [&](const Words& row) {
    return (IsDigits(row.back()) || ends_alike) && !EndsAsImage(row[row.size() - 2]) && NamesImage(row);
  };
  if (trailing_ == 1 && header_.size() < 3 && !chosen && all(has_longer_name)) trailing_ = 0;

  std::set<std::string_view> firsts;
  for (const Words& row : rows) firsts.insert(row[leading_]);
  starts_with_key_ = firsts.size() == rows.size() && all([](const Words& row) {
                       return row[0].find_first_of("0123456789") != std::string_view::npos;
                     });
  has_name_before_path_ = header_.size() > leading_ + trailing_ + 1 ||
                          (header_.empty() && firsts.size() > 1 && all([&](const Words& row) {
                             return !HasSlash(row[leading_]) && HasSlash(row[row.size() - 1 - trailing_]);
                           }));
}

// Groups the words between the columns of numbers into a path, and perhaps a name.
WordColumns::Words WordColumns::GroupNames(const Words& words, bool has_other_cells) const {
  const size_t image = std::ranges::find_if(words, EndsAsImage) - words.begin(), last = words.size() - 1;
  const auto cut_before = [&](size_t word) {
    return Words{Through(words[0], words[word - 1]), Through(words[word], words[last])};
  };
  if (image < last) {
    Words cells = cut_before(image + 1);
    if (!std::all_of(words.begin() + image + 1, words.end(), StandsAlone)) return cells;
    cells.pop_back();
    cells.insert(cells.end(), words.begin() + image + 1, words.end());
    return cells;
  }
  if (last == 0 || (has_other_cells && !has_name_before_path_)) return {Through(words[0], words[last])};
  if (image > last) return cut_before(starts_with_key_ ? 1 : last);
  const size_t folder = std::find_if(words.begin() + 1, words.end(), HasSlash) - words.begin();
  return cut_before(folder <= last ? folder : header_.size() > 2 ? last : 1);
}

WordColumns::Words WordColumns::Group(const Words& words) const {
  if (Through(words.front(), words.back()) == header_line_) return header_;
  if (IsCommentLine(words)) return {};
  if (is_aligned_) return AtWideGaps(words);
  if (words.size() == width_ || words.size() > kMaxColumns) return words;
  // A row may lack a value, and a title has none.
  auto first = words.begin(), end = words.end();
  while (words.end() - end < std::ptrdiff_t(trailing_) && end - first > 1 && !EndsAsImage(end[-1])) --end;
  while (first - words.begin() < std::ptrdiff_t(leading_) && end - first > 1 && StandsAlone(*first)) ++first;
  Words cells(words.begin(), first);
  const Words names = GroupNames({first, end}, first != words.begin() || end != words.end());
  cells.insert(cells.end(), names.begin(), names.end());
  cells.insert(cells.end(), end, words.end());
  return cells;
}

std::vector<std::string> WordColumns::Split(std::string_view line) const {
  std::vector<std::string> cells;
  if (const Words words = WordsOfLine(line); !words.empty()) {
    for (const std::string_view cell : Group(words)) cells.emplace_back(Unquoted(cell));
  }
  return cells;
}

}  // namespace shardpack
