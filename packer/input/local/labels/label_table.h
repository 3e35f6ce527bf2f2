// Label files: CSV, TSV, lists of paths and labels, and JSON Lines, as people save them.
#pragma once

#include <deque>
#include <string>

#include "packer/input/input.h"
#include "packer/input/local/catalog.h"
#include "packer/input/local/string_arena.h"

namespace shardpack {

struct LabelTable {
  struct Row {
    std::string_view path;  // As written: whole or in part, with or without the extension.
    uint32_t label = 0, line = 0;
  };

  std::string shown;  // The file, for messages.
  std::string split;  // If not empty, the table applies only to this split.
  std::deque<Row> rows;
  Numbering<std::string> labels;  // UTF-8, and empty where a row has none.
  StringArena paths;

  void Add(std::string_view path, const std::string& label, uint32_t line) {
    rows.push_back({paths.View(path), labels.Number(label), line});
  }
};

// `text` is as ReadTextFile gives it.
absl::StatusOr<LabelTable> ParseLabelTable(std::string_view text, const std::string& shown,
                                           const LabelOptions& options, const InputContext& context);

}  // namespace shardpack
