// Says how many of a dataset's samples are decoded from seek points, and why the others are not.
#pragma once

#include <map>
#include <string>

#include "common/dataset/subset.h"
#include "tools/cli/json.h"

namespace shardpack::cli {

class FastPath {
 public:
  // It reads the indexes, and a few of the JPEGs that have no seek points.
  static absl::StatusOr<FastPath> Survey(StoredDataset& dataset, const SampleTable& selected);

  std::string Text() const;
  JsonObject Json() const;

 private:
  uint64_t all_ = 0, fast_ = 0;
  std::map<std::string, uint64_t> others_;  // By the format, or by the cause's key for a JPEG.
  bool is_estimate_ = false, has_several_jpegs_ = false;
};

}  // namespace shardpack::cli
