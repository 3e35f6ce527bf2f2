// Reads Parquet files and Hub datasets, by way of the Python package. Each file counts as an archive whose
// members are the values of its rows.
#pragma once

#include <memory>

#include "packer/input/input.h"
#include "packer/input/local/file_split.h"

namespace shardpack {

inline bool IsOnHub(std::string_view source) { return source.starts_with("hf://"); }

// Whether a listed folder is a dataset of Parquet files, rather than of images that come with some tables.
bool HoldsRows(const Inventory& inventory, const InputOptions& options, const Log& log);

// Fills `contents`, and returns an empty string. For a Hub dataset of other files, returns the folder that it
// was downloaded to instead.
absl::StatusOr<std::string> ScanRows(const InputOptions& options, const InputContext& context,
                                     Contents& contents);

}  // namespace shardpack
