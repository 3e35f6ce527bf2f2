// Label files: CSV, TSV, lists of paths and labels, and JSON Lines, as people save them.
#pragma once

#include <deque>
#include <string>

#include "common/base/string_arena.h"
#include "common/format/column.h"
#include "packer/input/input.h"
#include "packer/input/local/catalog.h"

namespace shardpack {

struct LabelTable {
  struct Row {
    std::string_view path;  // As written: whole or in part, with or without the extension.
    uint32_t label = 0, line = 0;
    uint32_t extra = 0;  // Its row in `extras`.
  };

  std::string shown;         // The file, for messages.
  std::string location;      // As the user gave it.
  std::string split;         // If not empty, the table applies only to this split.
  std::string path_heading;  // Empty if there is no header.
  std::deque<Row> rows;
  Numbering<std::string> labels;  // UTF-8, and empty where a row has none.
  StringArena paths;
  ColumnSet extras;          // Those of the wanted columns that the file has.
  bool gives_labels = true;  // Otherwise it has only columns.
  bool is_found = false;     // It lay in the source, and the user did not name it.

  void Add(std::string_view path, const std::string& label, uint32_t line, uint32_t extra = 0) {
    rows.push_back({paths.View(path), labels.Number(label), line, extra});
  }
  std::vector<std::string_view> Paths() const;
  // For each of `labels`, whether it stands for no label, as an empty cell or a spreadsheet's error does.
  std::vector<bool> FindMissing() const;
};

// `text` is as ReadTextFile gives it. Unless `kept` is null, the table may lack labels and then keeps its
// other columns; a table with labels keeps those in `kept`.
absl::StatusOr<LabelTable> ParseLabelTable(std::string_view text, const std::string& shown,
                                           const LabelOptions& options, const InputContext& context,
                                           const std::vector<std::string>* kept = nullptr);

}  // namespace shardpack
