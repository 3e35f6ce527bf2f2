#pragma once

#include <deque>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "packer/input/input.h"
#include "packer/input/local/files/spill.h"
#include "packer/job/collect/given_fields.h"
#include "packer/job/collect/given_labels.h"

namespace shardpack {

// Keeps checked samples on disk, with their seek points, until they can be packed in shuffled order.
class CollectedSplit final : public InputSplit {
 public:
  explicit CollectedSplit(const InputContext& context)
      : seed_(context.seed),
        spill_(
            {.folder = context.scratch, .expected_bytes = Spill::kStreamBytesGuess, .spell = context.spell}) {
  }

  absl::Status Prepare() const { return spill_.Prepare(0); }
  bool Has(const std::string& source_path) const { return source_paths_.contains(source_path); }
  absl::Status Add(const std::string& source_path, int32_t label, const std::vector<GivenField>& fields);
  // Shuffles the samples and gives them their final labels. Returns how many have no label.
  absl::StatusOr<size_t> Close(const InputOptions& options, GivenLabels& labels);

  size_t size() const override { return samples_.size(); }
  std::string_view source_path(size_t sample) const override { return *samples_[sample].source_path; }
  uint64_t order(size_t sample) const override { return samples_[sample].order; }
  SampleInput Outline(size_t sample) const override;
  std::string Locate(size_t sample) const override {
    return "the samples written:" + *samples_[sample].source_path;
  }
  absl::StatusOr<Facts> Examine(size_t sample) const override;
  absl::StatusOr<Facts> Read(size_t sample, SampleInput& outline, const Allocate& allocate) const override;

 private:
  using FieldNames = std::vector<std::pair<Field, std::string>>;  // Each field with its full name.

  // At `position` in the spill, a header gives each field's size and seek points. The fields' bytes follow.
  struct Sample {
    uint64_t order = 0, position = 0, header_bytes = 0, bytes = 0;
    const std::string* source_path = nullptr;
    const FieldNames* names = nullptr;
    int32_t label = kNoLabel;
  };

  const uint64_t seed_;
  Spill spill_;
  std::deque<Sample> samples_;
  std::unordered_set<std::string> source_paths_;
  std::set<FieldNames> names_;  // Most samples have the same fields, and share one entry.
  // A hash of every byte, so that an interrupted pack resumes only if it is given the very same samples.
  uint64_t stamp_ = 0;
  bool has_own_json_ = false;
};

}  // namespace shardpack
