#include "reader/pipeline/row_filler.h"

#include "common/base/text.h"

namespace shardpack {
namespace {

constexpr uint32_t kMaxSubstitutes = 100;

// Faults of the sample itself. An outage of the storage is no reason to train on other data.
bool IsBadSample(const absl::Status& status) {
  return Damaged.Matches(status) || Unsupported.Matches(status);
}

}  // namespace

FieldChoice ChooseFields(const ReaderSetup& setup) { return {setup.options.fields, setup.decodes()}; }

BatchData StartBatch(const ReaderSetup& setup, const StepPlan& plan) {
  const size_t rows = plan.rows.size();
  BatchData batch{.epoch = static_cast<int64_t>(plan.epoch),
                  .step = static_cast<int64_t>(plan.step),
                  .valid = plan.valid};
  batch.ids.resize(rows);
  batch.labels.resize(rows);
  batch.sources.resize(rows);
  if (!setup.decodes()) batch.samples.resize(rows);
  if (setup.options.recipe.kind == shardread::Recipe::Kind::kTrain) batch.crops.resize(rows);
  return batch;
}

absl::StatusOr<std::optional<shardread::BadSample>> RowFiller::Fill(const StepPlan& plan, int row,
                                                                    BatchData& batch) {
  const Draw& draw = plan.rows[row].draw;
  const auto& fetched = plan.rows[row].slot->result();
  const absl::Status fault = fetched.ok() ? Put(draw, *fetched, row, batch) : fetched.status();
  if (fault.ok()) return std::nullopt;
  if (setup_.options.max_bad_samples == 0 || !IsBadSample(fault)) return fault;

  // The substitute depends on the bad sample alone, so a resumed run picks the same one.
  for (uint32_t attempt = 0; attempt < kMaxSubstitutes; ++attempt) {
    const absl::Status status = PutSubstitute(plan.order->Substitute(draw, attempt), row, batch);
    if (status.ok()) {
      return shardread::BadSample{row, static_cast<int>(draw.source), static_cast<int64_t>(IdOf(draw)),
                                  Message(fault)};
    }
    if (!IsBadSample(status)) return status;
  }
  return Annotate(fault,
                  absl::StrFormat("%d samples drawn to replace a bad one were bad too: ", kMaxSubstitutes));
}

absl::Status RowFiller::PutSubstitute(const Draw& draw, int row, BatchData& batch) {
  ASSIGN_OR_RETURN(LoadedSample sample,
                   LoadSample(*setup_.sources[draw.source].dataset, IdOf(draw), ChooseFields(setup_),
                              /*salvage=*/true, context_));
  // An occurrence that no planned draw has, so that it is not augmented like its planned delivery.
  Draw extra = draw;
  extra.occurrence = ~draw.occurrence;
  return Put(extra, std::make_shared<const LoadedSample>(std::move(sample)), row, batch);
}

absl::Status RowFiller::Put(const Draw& draw, const std::shared_ptr<const LoadedSample>& sample, int row,
                            BatchData& batch) {
  batch.ids[row] = sample->id;
  batch.labels[row] = setup_.labels.Map(draw.source, sample->label);
  batch.sources[row] = draw.source;
  if (!setup_.decodes()) {
    batch.samples[row] = sample;
    return absl::OkStatus();
  }
  const absl::StatusOr<shardread::Crop> crop = Decode(draw, *sample, row, batch);
  if (crop.ok()) {
    if (!batch.crops.empty()) batch.crops[row] = *crop;
    return absl::OkStatus();
  }
  StoredDataset& dataset = *setup_.sources[draw.source].dataset;
  const auto paths = dataset.Sources(draw.shard);
  return Annotate(crop.status(),
                  absl::StrFormat("cannot decode sample %d (%s) of %s: ", sample->id,
                                  paths.ok() ? Printable((*paths)[draw.sample]) : "source unknown",
                                  dataset.DescribeShard(draw.shard)),
                  "; pack again with the full check, or allow some bad samples");
}

absl::StatusOr<shardread::Crop> RowFiller::Decode(const Draw& draw, const LoadedSample& sample, int row,
                                                  BatchData& batch) {
  if (sample.fields.empty()) return Unsupported("it has no image field");
  const Random random(Purpose::kAugment, {setup_.order.seed, static_cast<uint64_t>(batch.epoch), draw.source,
                                          sample.id, draw.occurrence});
  return transformer_.Apply(sample.fields.front().data, sample.seek_points, random, *batch.memory, row);
}

uint64_t RowFiller::IdOf(const Draw& draw) const {
  return setup_.sources[draw.source].dataset->first_id(draw.shard) + draw.sample;
}

}  // namespace shardpack
