// Small generated datasets, made by the real packer.
#pragma once

#include <string>
#include <vector>

#include "shardread/reader.h"
#include "tests/support/files.h"

namespace shardpack::testing {

struct DatasetShape {
  std::vector<int> class_sizes = {20, 20, 20};
  uint64_t shard_bytes = 16'000;
  bool compress = true;
  int side = 16;  // Of the JPEGs, about.
  std::string class_prefix = "class";
};

class TestDataset {
 public:
  explicit TestDataset(const DatasetShape& shape = {});

  std::string source() const { return folder_ / "source"; }
  std::string path() const { return folder_ / "dataset"; }
  shardread::Dataset Open() const { return shardread::Dataset::Open(path()); }

 private:
  TempDir folder_;
};

// Options that log nothing.
shardread::Options Quiet(int batch_size, int rank = 0, int world_size = 1);

// All that a trainer can see of a batch on the host.
struct Seen {
  int64_t step = 0;
  std::vector<int64_t> ids, labels;  // Of the valid rows.
  std::vector<int> sources;
  std::string pixels;
  bool operator==(const Seen&) const = default;
};

Seen See(const shardread::Batch& batch);
std::vector<Seen> ReadAll(shardread::Batches batches, size_t most = SIZE_MAX);
std::vector<int64_t> SortedIds(const std::vector<Seen>& batches);
std::vector<int64_t> Iota(int64_t count);

// The message of the Error of this code that `action` throws, or a description of what happened instead.
std::string Thrown(shardread::ErrorCode code, const std::function<void()>& action);

}  // namespace shardpack::testing
