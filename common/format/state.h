// A reader's saved state, as docs/reference/order.md specifies it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

// Orders count from 1. A state's version is the number of its order.
inline constexpr uint32_t kNewestOrder = 2;

// A stretch of an epoch that was read with one number of partitions and one batch size.
struct Stretch {
  uint32_t partitions = 1;
  uint32_t batch_size = 1;  // Of one partition.
  uint64_t steps = 0;       // How many were delivered.
  bool operator==(const Stretch&) const = default;
};

struct DatasetIdentity {
  uint64_t fingerprint = 0;          // As packed, before any correction.
  uint64_t shards = 0, classes = 0;  // An append can raise both.
  bool operator==(const DatasetIdentity&) const = default;
};

// Hashes of what a source's fingerprint and settings leave open.
struct SourceIdentity {
  uint64_t class_names = 0;
  uint64_t members = 0;  // Of the samples that are selected, and their weights.
  bool operator==(const SourceIdentity&) const = default;
};

struct SavedState {
  std::vector<DatasetIdentity> datasets;
  uint64_t seed = 0;
  bool shuffle = true;
  std::string last;       // exact, drop or pad.
  uint64_t sampling = 0;  // A hash of every other setting that shapes the order.
  uint64_t epoch = 0;
  uint32_t nodes = 1;  // The `nodes` setting when this epoch began.
  std::vector<Stretch> stretches;
  uint32_t order = 1;
  // Release 1.0 saved none of these.
  std::vector<SourceIdentity> sources = {};
  uint64_t samples = 0;  // In this epoch.
  uint64_t steps = 0;  // Of the whole last stretch. It is 0 without buckets, where it follows from `samples`.
  bool operator==(const SavedState&) const = default;
};

inline constexpr uint32_t kMaxPartitions = 1 << 20;
inline constexpr uint32_t kMaxBatchSize = 1 << 24;

std::string SerializeState(const SavedState& state);
absl::StatusOr<SavedState> ParseState(std::string_view text);

}  // namespace shardpack
