// Counts of a dataset's classes, image sizes and formats, from its indexes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/dataset/stored_dataset.h"
#include "tools/cli/json.h"

namespace shardpack::cli {

class Census {
 public:
  static absl::StatusOr<Census> Take(StoredDataset& dataset);

  // Lines for people. With `every_class` unset, a long list of classes shows only its extremes.
  std::string Text(const std::vector<std::string>& classes, bool every_class) const;
  void AddTo(JsonObject& json) const;

 private:
  using Histogram = std::map<uint32_t, uint64_t>;

  std::vector<uint64_t> class_counts_;
  uint64_t unlabelled_ = 0, rotated_ = 0;
  Histogram formats_, widths_, heights_;
};

}  // namespace shardpack::cli
