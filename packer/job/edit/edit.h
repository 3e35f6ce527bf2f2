// Corrects a packed dataset in place. Each change is complete or absent, however it is interrupted.
// Each function returns lines that say what it did.
#pragma once

#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/format/column.h"
#include "packer/input/input_options.h"

namespace shardpack {

struct EditOptions {
  std::string location;  // A local dataset, or a folder of splits.
  bool by_ids = false;   // Samples are named by their ids, such as 17 or train/17, and not by their paths.
  Log log = LogToStderr;
  std::string encoding;  // Of tables and lists.
};

struct AnnotateOptions {
  std::vector<std::string> tables;
  std::string on;                    // The tables' column of names, or one that the dataset has too.
  std::vector<std::string> columns;  // All if it is empty.
  bool overwrite = false;            // Forgets the columns' old values and types first.
};

absl::StatusOr<std::string> AnnotateFromTables(const EditOptions& edit, const AnnotateOptions& options);

// Replaces a whole column. The dataset must still be the one that `opened` describes, or a correction of it.
absl::StatusOr<std::string> SetColumn(const EditOptions& edit, const Manifest& opened,
                                      const std::string& name, const Column& by_id);

// Uses `options.files`, `path_column` and `label_column`.
absl::StatusOr<std::string> Relabel(const EditOptions& edit, const LabelOptions& options);

// A name that fits no sample is an error, unless `skip_missing` is set.
absl::StatusOr<std::string> RemoveSamples(const EditOptions& edit, const std::string& list,
                                          bool skip_missing);

inline constexpr std::string_view kSplitColumn = "split";

struct SplitOptions {
  double val = 0;  // The share of the samples.
  std::string
      group;  // Samples with one value in this column stay together. If empty, each class is split alike.
  uint64_t seed = 0;
  bool overwrite = false;  // Otherwise samples keep the side that they are on.
};

absl::StatusOr<std::string> SplitDataset(const EditOptions& edit, const SplitOptions& options);

}  // namespace shardpack
