// Packs samples that a program hands over one at a time. They are spilled as an archive's members are.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_set>

#include "packer/input/local/contents.h"
#include "packer/job/collect/given_fields.h"
#include "packer/job/collect/given_labels.h"
#include "packer/job/pack.h"

namespace shardpack {

struct GivenSample {
  std::optional<std::string> source;  // By default its number, counting on from a dataset appended to.
  GivenLabel label;
  std::vector<GivenField> fields;  // An image before its mask, and both before other fields.
};

// Safe on many threads. Unless Finish succeeds, the output's datasets stay as they were.
class SampleCollector {
 public:
  // `options` name no roots and no part. The classes may be listed there or here.
  static absl::StatusOr<std::unique_ptr<SampleCollector>> Open(
      const PackOptions& options, std::optional<std::vector<std::string>> classes);

  // A sample that is refused changes nothing; the failure does not name it. IoError ends the writer.
  absl::Status Add(GivenSample sample);
  absl::StatusOr<PackSummary> Finish();
  void Discard();

  uint64_t size() const;

 private:
  struct Gathered {
    std::unique_ptr<Packing> packing;
    GivenLabels labels;
    std::shared_ptr<Contents> contents = std::make_shared<Contents>();
    std::unordered_set<std::string_view> sources;
  };

  SampleCollector(const PackOptions& options, Gathered gathered)
      : options_(options), gathered_(std::move(gathered)) {}

  absl::Status CheckFields(std::vector<GivenField>& fields);
  absl::Status CheckOpen() const;
  absl::Status Keep(const std::string& source, int32_t label, const std::vector<GivenField>& fields);

  const PackOptions options_;
  mutable std::mutex mutex_;
  std::optional<Gathered> gathered_;
  uint64_t size_ = 0;
  std::vector<std::unique_ptr<FieldChecker>> idle_checkers_;
};

}  // namespace shardpack
