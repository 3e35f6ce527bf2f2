#include "reader/pipeline/row_filler.h"

#include "common/base/text.h"
#include "reader/recipe/clip.h"

namespace shardpack {
namespace {

constexpr uint32_t kMaxSubstitutes = 100;

// Faults of the sample itself. An outage of the storage is no reason to train on other data.
bool IsBadSample(const absl::Status& status) {
  return Damaged.Matches(status) || Unsupported.Matches(status);
}

}  // namespace

FieldChoice ChooseFields(const ReaderSetup& setup) {
  const CheckedRecipe& recipe = setup.recipe;
  FieldChoice choice{.masks = recipe.masks};
  if (!setup.options.fields.empty()) choice.names = setup.options.fields;
  if (setup.options.plan_only) choice.names.emplace();
  if (recipe.decodes()) choice.use = FieldChoice::Use::kMainImage;
  if (recipe.masks || recipe.clip) choice.use = FieldChoice::Use::kPictures;
  if (recipe.clip) {
    choice.frames = [clip = *recipe.clip](uint64_t seed, int count) { return DrawFrames(clip, seed, count); };
  }
  return choice;
}

int CountGroups(const ReaderSetup& setup, int rows) { return setup.recipe.mixup ? CeilDiv(rows, 2) : rows; }

BatchData StartBatch(const ReaderSetup& setup, const StepPlan& plan) {
  const size_t rows = plan.rows.size();
  BatchData batch{.epoch = static_cast<int64_t>(plan.epoch),
                  .step = static_cast<int64_t>(plan.step),
                  .valid = plan.valid};
  batch.ids.resize(rows);
  batch.labels.resize(rows);
  batch.sources.resize(rows);
  batch.seeds.resize(rows);
  const CheckedRecipe& recipe = setup.recipe;
  if (!recipe.decodes()) batch.samples.resize(rows);
  batch.has_masks = recipe.masks;
  if (recipe.clip) batch.clip_frames = recipe.clip->frames;
  batch.frames.resize(rows * batch.clip_frames);
  if (recipe.mixup) batch.soft_label_classes = recipe.mixup->num_classes;
  return batch;
}

absl::Status RowFiller::FillGroup(StepPlan& plan, int group, BatchData& batch,
                                  std::vector<shardread::BadSample>& bad_samples) {
  const int partner = setup_.recipe.mixup ? PartnerOf(group, plan.rows.size()) : group;
  RETURN_IF_ERROR(Fill(plan, group, batch, bad_samples));
  if (partner != group) RETURN_IF_ERROR(Fill(plan, partner, batch, bad_samples));
  plan.rows[group].slot = plan.rows[partner].slot = nullptr;
  if (setup_.recipe.mixup) writer_.MixPair(group, plan.rows.front().seed, batch);
  return absl::OkStatus();
}

absl::Status RowFiller::Fill(const StepPlan& plan, int row, BatchData& batch,
                             std::vector<shardread::BadSample>& bad_samples) {
  const Draw& draw = plan.rows[row].draw;
  const auto& fetched = plan.rows[row].slot->result();
  absl::Status fault = fetched.ok() ? Put(draw, plan.rows[row].seed, *fetched, row, batch) : fetched.status();
  if (fault.ok() || setup_.options.max_bad_samples == 0 || !IsBadSample(fault)) return fault;

  // The substitute depends on the bad sample alone, so a resumed run picks the same one.
  for (uint32_t attempt = 0; attempt < kMaxSubstitutes; ++attempt) {
    absl::Status status = PutSubstitute(plan.order->Substitute(draw, attempt), row, batch);
    if (status.ok() && row < plan.valid) {
      bad_samples.push_back(
          {row, static_cast<int>(draw.source), static_cast<int64_t>(IdOf(setup_, draw)), Message(fault)});
    }
    if (!IsBadSample(status)) return status;
  }
  return Annotate(fault,
                  absl::StrFormat("%d samples drawn to replace a bad one were bad too: ", kMaxSubstitutes));
}

absl::Status RowFiller::PutSubstitute(const Draw& draw, int row, BatchData& batch) {
  // An occurrence that no planned draw has, so that it is not augmented like its planned delivery.
  Draw extra = draw;
  extra.occurrence = ~draw.occurrence;
  const uint64_t seed = SeedOf(setup_, batch.epoch, extra);
  ASSIGN_OR_RETURN(LoadedSample sample,
                   LoadSample(*setup_.sources[draw.source].dataset, IdOf(setup_, draw), ChooseFields(setup_),
                              /*salvage=*/true, context_, seed));
  return Put(draw, seed, std::make_shared<const LoadedSample>(std::move(sample)), row, batch);
}

absl::Status RowFiller::Put(const Draw& draw, uint64_t seed,
                            const std::shared_ptr<const LoadedSample>& sample, int row, BatchData& batch) {
  batch.ids[row] = sample->id;
  batch.labels[row] = setup_.labels.Map(draw.source, sample->label);
  batch.sources[row] = draw.source;
  batch.seeds[row] = seed;
  if (!setup_.recipe.decodes()) {
    batch.samples[row] = sample;
    return absl::OkStatus();
  }
  if (setup_.recipe.mixup && batch.labels[row] < 0) {
    return InvalidArgument("%s has no label, which Mixup needs; choose a subset by classes", Describe(draw));
  }
  absl::Status status = writer_.Write(*sample, row, batch);
  if (status.ok()) return status;
  const bool mendable = !InvalidArgument.Matches(status);
  const std::string remedy = absl::StrFormat(
      "; %s%s, or allow some bad samples", setup_.options.fields.empty() ? "" : "choose other `fields`, ",
      Damaged.Matches(status) ? "pack again with the full check" : "mend the source and pack again");
  return Annotate(status, "cannot decode " + Describe(draw) + ": ", mendable ? remedy : "");
}

std::string RowFiller::Describe(const Draw& draw) const {
  StoredDataset& dataset = *setup_.sources[draw.source].dataset;
  const auto paths = dataset.SourcePaths(draw.shard);
  return absl::StrFormat("sample %d (%s) of %s", IdOf(setup_, draw),
                         paths.ok() ? Printable((*paths)[draw.sample]) : "source unknown",
                         dataset.DescribeShard(draw.shard));
}

}  // namespace shardpack
