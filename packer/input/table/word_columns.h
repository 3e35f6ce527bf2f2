#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardpack {

// Finds the columns of a table that has only blanks between its cells, although its names may hold blanks
// too. All rows have the same columns, so the first rows together show where those lie.
class WordColumns {
 public:
  // If the user has `chosen` a column, the table has more than two, so doubtful words are columns of their
  // own. `text` must outlive this.
  WordColumns(std::string_view text, bool chosen);

  // Gives no cells for a comment, and at most one more than kMaxColumns.
  std::vector<std::string> Split(std::string_view line) const;

 private:
  using Words = std::vector<std::string_view>;

  void FindHeader(std::vector<Words>& rows);
  void Survey(const std::vector<Words>& rows, bool chosen);
  Words Group(const Words& words) const;
  Words GroupNames(const Words& words, bool has_other_cells) const;

  std::string_view header_line_;
  Words header_;
  size_t width_ = 0;                   // A row with this many words has one in each cell.
  size_t leading_ = 0, trailing_ = 0;  // Columns of numbers at the two ends.
  bool is_aligned_ = false;            // Wider gaps part the cells.
  bool starts_with_key_ = false;       // The first word is a whole path, though it has no extension.
  bool has_name_before_path_ = false;
};

}  // namespace shardpack
