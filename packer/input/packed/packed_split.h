#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "common/base/file_names.h"
#include "common/base/string_arena.h"
#include "common/dataset/stored_dataset.h"
#include "packer/input/input.h"

namespace shardpack {

// The samples of some datasets, read one by one in a new order.
class PackedSplit final : public InputSplit {
 public:
  explicit PackedSplit(uint64_t seed) : seed_(seed) {}

  // Takes the samples that pass the filters. `labels` has the new label for each of the dataset's own.
  absl::Status Add(const std::shared_ptr<StoredDataset>& dataset, const std::vector<std::string>& where,
                   const std::vector<int32_t>& labels);
  // Call it after the last Add. Returns the paths that come more than once.
  Examples Shuffle();

  size_t size() const override { return samples_.size(); }
  std::string_view source_path(size_t sample) const override { return samples_[sample].path; }
  uint64_t order(size_t sample) const override { return samples_[sample].order; }
  SampleInput Outline(size_t sample) const override;
  std::string Locate(size_t sample) const override;
  absl::StatusOr<Facts> Examine(size_t sample) const override;
  absl::StatusOr<Facts> Read(size_t sample, SampleInput& outline, const Allocate& allocate) const override;

 private:
  struct Shard {
    std::shared_ptr<StoredDataset> dataset;
    size_t number = 0;
    ColumnSet columns;
    std::shared_ptr<const std::vector<int32_t>> labels;  // As for Add. Null if none changes.
  };
  struct Sample {
    uint64_t order = 0;
    std::string_view path;
    uint32_t shard = 0, position = 0;  // `shard` counts through all the datasets.
    int32_t label = kNoLabel;
  };

  const uint64_t seed_;
  std::vector<Shard> shards_;
  std::deque<Sample> samples_;
  StringArena paths_;
};

}  // namespace shardpack
