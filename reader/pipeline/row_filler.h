#pragma once

#include <optional>

#include "reader/decode/transformer.h"
#include "reader/pipeline/batch_data.h"
#include "reader/pipeline/dealer.h"

namespace shardpack {

FieldChoice ChooseFields(const ReaderSetup& setup);

// Sizes `batch` for its rows.
BatchData StartBatch(const ReaderSetup& setup, const StepPlan& plan);

// Puts fetched samples into the rows of batches. Use one per thread.
class RowFiller {
 public:
  RowFiller(const ReaderSetup& setup, ReadContext context)
      : setup_(setup), context_(std::move(context)), transformer_(setup.options.recipe) {}

  // Returns the bad sample that it replaced, if any.
  absl::StatusOr<std::optional<shardread::BadSample>> Fill(const StepPlan& plan, int row, BatchData& batch);

  // Images decoded from seek points since the last call.
  int TakeSeekCount() { return transformer_.TakeSeekCount(); }

 private:
  absl::Status Put(const Draw& draw, const std::shared_ptr<const LoadedSample>& sample, int row,
                   BatchData& batch);
  absl::Status PutSubstitute(const Draw& draw, int row, BatchData& batch);
  absl::StatusOr<shardread::Crop> Decode(const Draw& draw, const LoadedSample& sample, int row,
                                         BatchData& batch);
  uint64_t IdOf(const Draw& draw) const;

  const ReaderSetup& setup_;
  const ReadContext context_;
  Transformer transformer_;
};

}  // namespace shardpack
