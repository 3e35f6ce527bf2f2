#pragma once

#include <vector>

#include "reader/pipeline/dealer.h"
#include "reader/pipeline/row_writer.h"

namespace shardpack {

FieldChoice ChooseFields(const ReaderSetup& setup);

// Sizes `batch` for its rows.
BatchData StartBatch(const ReaderSetup& setup, const StepPlan& plan);

// Rows are filled in groups: singly or, with Mixup, in the pairs that are mixed.
int CountGroups(const ReaderSetup& setup, int rows);

// Puts fetched samples into the rows of batches. Use one per thread.
class RowFiller {
 public:
  RowFiller(const ReaderSetup& setup, ReadContext context)
      : setup_(setup), context_(std::move(context)), writer_(setup.recipe) {}

  // Drops the plan's hold on the group's samples, and adds those that it replaced to `bad_samples`.
  absl::Status FillGroup(StepPlan& plan, int group, BatchData& batch,
                         std::vector<shardread::BadSample>& bad_samples);

  // Images decoded from seek points since the last call.
  int TakeSeekCount() { return writer_.TakeSeekCount(); }

 private:
  absl::Status Fill(const StepPlan& plan, int row, BatchData& batch,
                    std::vector<shardread::BadSample>& bad_samples);
  absl::Status Put(const Draw& draw, uint64_t seed, const std::shared_ptr<const LoadedSample>& sample,
                   int row, BatchData& batch);
  absl::Status PutSubstitute(const Draw& draw, int row, BatchData& batch);
  std::string Describe(const Draw& draw) const;

  const ReaderSetup& setup_;
  const ReadContext context_;
  RowWriter writer_;
};

}  // namespace shardpack
