// Finds which columns of a label file hold the paths and the labels.
#pragma once

#include "packer/input/input_options.h"
#include "packer/input/local/labels/records.h"

namespace shardpack {

struct Columns {
  size_t path = 0, label = 1;
  bool is_boxes = false;  // Kaggle's PredictionString: each label is followed by a box.
};

// Lower case, and only letters and digits, so that "Image ID" is "image_id".
std::string HeaderWord(std::string_view cell);

// Whether a record names a column as headers do.
bool LooksLikeHeader(const Record& record, const LabelOptions& options);

// `header` is empty if the file has none, and `first` is the first row. The caller adds the file to an error.
absl::StatusOr<Columns> ChooseColumns(const Record& header, const Record& first, const LabelOptions& options,
                                      OptionSpelling spell);

}  // namespace shardpack
