#include <algorithm>

#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/format/flat_json.h"
#include "packer/input/table/records.h"

namespace shardpack {
namespace {

using Take = std::function<absl::Status(const Record&, const Record&)>;

absl::Status TakeObject(std::string_view text, const std::map<std::string, std::string>& object,
                        uint32_t line, const Take& take) {
  Record keys{line}, values{line, {}, text};
  for (const auto& [key, value] : object) {
    keys.cells.push_back(key);
    values.cells.emplace_back(TrimCell(value));
  }
  if (keys.cells.empty() || !std::all_of(keys.cells.begin(), keys.cells.end(), HasImageExtension))
    return keys.cells.size() > kMaxColumns ? TooManyColumns(line) : take(keys, values);
  for (size_t i = 0; i < keys.cells.size(); ++i)
    RETURN_IF_ERROR(take({line, {"path", "label"}}, {line, {keys.cells[i], values.cells[i]}}));
  return absl::OkStatus();
}

// The length of the object that opens `text`, which may span lines.
size_t ObjectLength(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') in_string = !in_string;
    if (in_string) {
      if (text[at] == '\n') return at;
      at += text[at] == '\\';
      continue;
    }
    depth += (text[at] == '{') - (text[at] == '}');
    if (depth == 0) return at + 1;
  }
  return text.size();
}

// The length of a line of comment or a Markdown fence that opens `text`.
size_t CommentLength(std::string_view text) {
  const bool is_comment = text.starts_with('#') || text.starts_with("//") || text.starts_with("```");
  return is_comment ? std::min(text.find('\n'), text.size()) : 0;
}

}  // namespace

std::string_view SkipComments(std::string_view text) {
  text = TrimCell(text);
  while (CommentLength(text) > 0) text = TrimCell(text.substr(CommentLength(text)));
  return text;
}

bool IsJsonTable(std::string_view text) {
  const std::string_view start = SkipComments(text);
  return start.starts_with('{') || (start.starts_with('[') && Trim(start.substr(1)).starts_with('{'));
}

absl::Status MalformedJsonRow(uint32_t line, const absl::Status& cause) {
  return Damaged(
      "line %d is not a JSON object that can be read (%s); on each line, give one like {\"path\": "
      "\"a.jpg\", \"label\": \"cat\"}, in UTF-8",
      line, cause.message());
}

absl::Status ReadJsonRecords(std::string_view text, const Take& take) {
  return ForEachJsonObject(text, [&](std::string_view object, uint32_t line) {
    const auto cells = ParseJsonCells(object);
    return cells.ok() ? TakeObject(object, *cells, line, take) : MalformedJsonRow(line, cells.status());
  });
}

absl::Status ForEachJsonObject(std::string_view text,
                               const std::function<absl::Status(std::string_view, uint32_t)>& take) {
  int open_arrays = 0;
  for (uint32_t line = 1; !text.empty();) {
    open_arrays += text.starts_with('[') - text.starts_with(']');
    size_t length =
        std::string_view(" \t\n,[]").find(text[0]) != std::string_view::npos ? 1 : CommentLength(text);
    if (length == 0 && text.starts_with("\xEF\xBB\xBF")) length = 3;
    if (length == 0) {
      length = ObjectLength(text);
      RETURN_IF_ERROR(take(text.substr(0, length), line));
    }
    line += std::count(text.begin(), text.begin() + length, '\n');
    text.remove_prefix(length);
  }
  return open_arrays == 0 ? absl::OkStatus()
                          : Damaged("the JSON array is never closed; check that the file is complete");
}

absl::StatusOr<std::vector<std::string>> ParseJsonNames(std::string_view text) {
  if (auto names = ParseJsonStrings(text)) return *std::move(names);
  return Damaged("it is not a JSON array of names; give such an array, or one name on each line");
}

}  // namespace shardpack
