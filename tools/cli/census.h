// Counts of a dataset's classes, image sizes, formats and columns.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "common/dataset/subset.h"
#include "tools/cli/column_summary.h"
#include "tools/cli/fast_path.h"
#include "tools/cli/json.h"

namespace shardpack::cli {

using Histogram = std::map<uint32_t, uint64_t>;

// The least, the median and the most. The histogram must not be empty.
std::array<uint32_t, 3> Spread(const Histogram& histogram);

class Census {
 public:
  static absl::StatusOr<Census> Take(StoredDataset& dataset, const SubsetSpec& subset);

  // Lines for people. With `every_class` unset, a long list of classes shows only its extremes.
  std::string Text(const std::vector<std::string>& classes, bool every_class) const;
  void AddTo(JsonObject& json) const;

 private:
  std::optional<uint64_t> selected_;  // Set if there is a subset.
  std::vector<uint64_t> class_counts_;
  bool has_boxes_ = false;
  uint64_t unlabelled_ = 0, rotated_ = 0;
  Histogram formats_, widths_, heights_;
  FastPath fast_path_;
  std::vector<ColumnSummary> columns_;
};

}  // namespace shardpack::cli
