// Packs samples that a program hands over one at a time, as Python's Writer does.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "packer/job/collect/collected_split.h"
#include "packer/job/pack.h"

namespace shardpack {

struct GivenSample {
  // The default is the sample's number, which counts on from the dataset that is appended to.
  std::optional<std::string> source_path;
  GivenLabel label;
  std::vector<GivenField> fields;  // An image before its mask, and both before other fields.
};

// Any thread may call it. Unless Finish succeeds, the output's datasets stay as they were.
class SampleCollector {
 public:
  // `options` has no roots and no part. The classes come from a file that it names, or from `classes`.
  static absl::StatusOr<std::unique_ptr<SampleCollector>> Open(
      const PackOptions& options, std::optional<std::vector<std::string>> classes);

  // A refused sample changes nothing, and the error does not name it. An IoError ends the collector.
  absl::Status Add(GivenSample sample);
  absl::StatusOr<PackSummary> Finish();
  void Discard();

  uint64_t size() const;

 private:
  struct Gathered {
    std::unique_ptr<Packing> packing;
    GivenLabels labels;
    std::unique_ptr<CollectedSplit> split;
  };

  SampleCollector(const PackOptions& options, Gathered gathered)
      : options_(options), gathered_(std::move(gathered)) {}

  absl::Status CheckFields(std::vector<GivenField>& fields);
  absl::Status CheckOpen() const;

  const PackOptions options_;
  mutable std::mutex mutex_;
  std::optional<Gathered> gathered_;
  uint64_t size_ = 0;
  std::vector<std::unique_ptr<SampleBuilder>> idle_builders_;
};

}  // namespace shardpack
