#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reader/setup/sampling.h"
#include "shardread/options.h"
#include "tools/cli/dataset_arguments.h"
#include "tools/cli/subset_arguments.h"

namespace shardpack::cli {

// The options that `plan`, `read` and `bench` share.
struct ReaderArguments {
  DatasetArguments dataset;
  shardread::Options options;
  // Kept apart from `options`, since a saved state gives those that were left out.
  std::optional<uint64_t> seed;
  std::optional<int> order;

  // Declares the dataset, and the options that shape the order.
  void DeclareOrder(Command& command);
  // Declares those that only matter when data is read.
  void DeclareReading(Command& command);
  void DeclareDecode(Command& command);

  // `options`, with the arguments that are kept apart from it.
  absl::StatusOr<shardread::Options> Options() const;

  // The sources, for the library or for the plan alone.
  absl::StatusOr<std::vector<shardread::Source>> OpenSources() const;
  absl::StatusOr<std::vector<SourceSpec>> OpenSourceSpecs() const;

  std::string recipe = "none";
  std::vector<shardread::Size> bucket_sizes;
  bool upscale = true;
  std::optional<int> bucket_step, image_size;
  bool apply_exif = false, lenient = false;
  std::vector<std::string> mixed;
  SubsetArguments subset;
  std::string weight_column, repeat_column;
  bool balance_classes = false;
  std::vector<double> class_weights, weights, source_repeats;
};

}  // namespace shardpack::cli
