// Splits a table's text into records and cells. Errors give the line and the cause, but not the file.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "packer/input/table/word_columns.h"

namespace shardpack {

inline constexpr size_t kMaxColumns = 200'000;
absl::Status TooManyColumns(uint32_t line);

struct Record {
  uint32_t line = 0;
  std::vector<std::string> cells;  // Trimmed. The last one is not empty.
  std::string_view object;         // The JSON that the cells are the values of, if any.
};

absl::Status TooManyCells(const Record& row, size_t expected);

// A title and the header are looked for among this many records.
inline constexpr size_t kOpeningRecords = 30;
// The separator and the columns are judged from this many records.
inline constexpr size_t kTrialRecords = 200;

// Reads CSV with any usual separator, or columns between blanks. Passes over blank records.
class RecordReader {
 public:
  // Works out the separator. `text` must outlive this.
  explicit RecordReader(std::string_view text, bool has_chosen_column = false);

  // False at the end.
  absl::StatusOr<bool> Next(Record& record);
  char separator() const { return separator_; }

 private:
  absl::Status ReadCells(std::vector<std::string>& cells);
  absl::Status ReadWords(std::vector<std::string>& cells);

  std::string_view rest_;
  WordColumns words_;
  char separator_ = ' ';
  uint32_t line_ = 1;
};

bool IsJsonTable(std::string_view text);
absl::Status MalformedJsonRow(uint32_t line, const absl::Status& cause);

// Calls `take` with the text of each object of JSON Lines or of an array.
absl::Status ForEachJsonObject(
    std::string_view text, const std::function<absl::Status(std::string_view object, uint32_t line)>& take);

// Calls `take` with each such object, as a record of keys and one of values. A
// single object that maps paths to labels gives a "path" and a "label" for each of its members.
absl::Status ReadJsonRecords(
    std::string_view text, const std::function<absl::Status(const Record& keys, const Record& values)>& take);

// The trimmed text after any lines of comment and Markdown fences, which people leave around JSON.
std::string_view SkipComments(std::string_view text);

absl::StatusOr<std::vector<std::string>> ParseJsonNames(std::string_view text);

// Without the spaces around it, the invisible ones that spreadsheets and web pages leave included.
std::string_view TrimCell(std::string_view cell);
// Like TrimCell, and also without the quotes around it.
std::string_view Unquoted(std::string_view cell);

}  // namespace shardpack
