// Chooses which columns of a label file hold the paths and the labels.
#pragma once

#include <optional>
#include <span>

#include "packer/input/input.h"
#include "packer/input/table/cell_meaning.h"
#include "packer/input/table/records.h"

namespace shardpack {

struct LabelColumns {
  size_t path = 0;
  std::optional<size_t> label;    // Unset if the table holds no classes.
  bool is_boxes = false;          // Kaggle's PredictionString: each label is followed by a box.
  std::vector<Meaning> meanings;  // Of every column, if there is no label.
};

// Whether a record names a column as headers do.
bool LooksLikeHeader(const Record& record, const LabelOptions& options);

// `header` is empty if the file has none, and `rows` are its first ones. Unless `kept` is null, the table may
// lack labels, and the user wants those columns of it. The caller adds the file to an error.
absl::StatusOr<LabelColumns> ChooseColumns(const Record& header, std::span<const Record> rows,
                                           const LabelOptions& options, const std::vector<std::string>* kept,
                                           const InputContext& context);

}  // namespace shardpack
