#include "reader/fill/batch_maker.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr double kMaxBatchBytes = 1e12;

}  // namespace

BatchMaker::BatchMaker(FillSpec spec, Backend backend)
    : spec_(std::move(spec)), backend_(std::move(backend)), fillers_(MakeFillers(spec_)) {
  for (const auto& filler : fillers_) in_pairs_ |= filler->NeedsPartners();
}

absl::StatusOr<std::unique_ptr<const BatchMaker>> BatchMaker::Make(FillSpec spec, Backend backend,
                                                                   int batch_size, uint64_t mean_sample_bytes,
                                                                   const BatchMaker* earlier) {
  std::unique_ptr<BatchMaker> maker(new BatchMaker(std::move(spec), std::move(backend)));
  const CheckedRecipe& recipe = maker->spec_.recipe;
  const std::vector<CheckedOutput>& outputs = maker->spec_.outputs;
  const bool is_raw = outputs.empty() && !recipe.decodes();
  const bool has_bytes = std::ranges::count(outputs, OutputData::Form::kBytes, &CheckedOutput::form) > 0;
  double row_bytes = is_raw || has_bytes ? mean_sample_bytes : 0;
  for (const TensorSpec& tensor : maker->Tensors(1)) row_bytes += tensor.bytes();
  const double batch_bytes = row_bytes * batch_size;
  if (!is_raw && (batch_bytes > kMaxBatchBytes || batch_size > INT32_MAX / recipe.frames())) {
    return InvalidArgument("a batch of %d would take %s; use a smaller batch or recipe", batch_size,
                           FormatSize(batch_bytes));
  }
  maker->memory_ = MemoryShares::Divide(maker->spec_.memory_limit, std::min(batch_bytes, kMaxBatchBytes),
                                        maker->spec_.window_bytes, maker->spec_.threads, batch_size);
  maker->decoding_room_.emplace(maker->memory_.decoding, maker->spec_.threads);
  RETURN_IF_ERROR(maker->Allocate(batch_size, mean_sample_bytes, earlier));
  return maker;
}

absl::Status BatchMaker::Allocate(int batch_size, uint64_t mean_sample_bytes, const BatchMaker* earlier) {
  largest_ = Tensors(batch_size);
  if (earlier != nullptr && earlier->memory_.depth != memory_.depth) earlier = nullptr;
  for (const TensorSpec& tensor : largest_) {
    std::shared_ptr<TensorPool>& pool = pools_.emplace_back();
    for (size_t i = 0; earlier != nullptr && i < earlier->largest_.size(); ++i) {
      if (earlier->largest_[i] == tensor) pool = earlier->pools_[i];
    }
    if (!pool) {
      ASSIGN_OR_RETURN(pool, backend_.new_pool(tensor, memory_.depth));
    }
  }
  if (!backend_.new_decoder) return absl::OkStatus();
  if (earlier != nullptr && earlier->largest_ == largest_) decoder_ = earlier->decoder_;
  if (!decoder_) {
    ASSIGN_OR_RETURN(decoder_, backend_.new_decoder(largest_, memory_.depth, mean_sample_bytes));
  }
  return absl::OkStatus();
}

std::vector<TensorSpec> BatchMaker::Tensors(int rows) const {
  std::vector<TensorSpec> all;
  for (const auto& filler : fillers_) std::ranges::move(filler->Tensors(rows), std::back_inserter(all));
  return all;
}

absl::StatusOr<DraftBatch> BatchMaker::Start(const StepPlan& plan, const std::stop_token& stop) const {
  const int rows = plan.rows.size();
  DraftBatch draft{{.after = plan.after, .valid = plan.valid}};
  BatchData& batch = draft.batch;
  batch.ids.resize(rows);
  batch.labels.resize(rows);
  batch.sources.resize(rows);
  batch.seeds.resize(rows);
  for (const CheckedOutput& output : spec_.outputs)
    batch.outputs.push_back({output.name, output.form, std::vector<uint8_t>(rows)});
  for (TensorSpec& tensor : Tensors(rows)) batch.tensors.push_back({std::move(tensor)});
  for (const auto& filler : fillers_) filler->Start(plan, batch);
  for (size_t i = 0; i < pools_.size(); ++i) {
    ASSIGN_OR_RETURN(batch.tensors[i].memory, pools_[i]->Acquire(batch.tensors[i], stop));
  }
  if (decoder_ && rows > 0) {
    ASSIGN_OR_RETURN(draft.work, decoder_->Start(batch.tensors, stop));
  }
  return draft;
}

absl::Status BatchMaker::Fill(StepPlan& plan, int begin, int end, DraftBatch& draft, Worker& worker) const {
  if (!worker.renderer) worker.renderer = backend_.new_renderer();
  std::vector<Row> group;
  const auto add = [&](int number) {
    const StepPlan::Row& planned = plan.rows[number];
    group.push_back(Place(number, planned.draw, planned.seed, planned.slot->result(), draft.batch));
  };
  for (int number = begin; number < end; ++number) {
    group.clear();
    add(number);
    if (const int partner = std::ssize(plan.rows) - 1 - number; in_pairs_ && partner != number) add(partner);
    worker.filled_rows += group.size();
    RunFillers(plan, group, draft, worker);
    RETURN_IF_ERROR(Repair(plan, group, draft, worker));
    for (const Row& row : group) plan.rows[row.number].slot = nullptr;
  }
  return absl::OkStatus();
}

absl::Status BatchMaker::Publish(DraftBatch& draft) const {
  const std::lock_guard lock(publishing_);
  if (draft.work) RETURN_IF_ERROR(draft.work->Launch());
  for (const NamedTensor& tensor : draft.batch.tensors) RETURN_IF_ERROR(tensor.memory->Publish());
  return absl::OkStatus();
}

void BatchMaker::Rest() const {
  for (const auto& pool : pools_) pool->Rest();
}

Row BatchMaker::Place(int number, const Draw& draw, uint64_t seed, const FetchedSample& sample,
                      BatchData& batch) const {
  if (!sample.ok()) return {.number = number, .fault = sample.status()};
  const int32_t label = (*sample)->label;
  batch.ids[number] = (*sample)->id;
  batch.labels[number] = label == kNoLabel ? label : spec_.labels[draw.source][label];
  batch.sources[number] = draw.source;
  batch.seeds[number] = seed;
  for (OutputData& output : batch.outputs) output.missing[number] = false;
  return {number, *sample};
}

void BatchMaker::RunFillers(const StepPlan& plan, std::span<Row> group, DraftBatch& draft,
                            Worker& worker) const {
  FillTask task{draft.batch, plan.rows.front().seed, group, *worker.renderer};
  for (const auto& filler : fillers_) filler->Fill(task);
  if (draft.work && task.jobs.size() == 1 && draft.work->Take(task.jobs.front())) {
    ++worker.device_images;
    return;
  }
  std::vector<absl::Status> results(task.jobs.size());
  Render(task.jobs, results, worker);
  for (Row& row : group) {
    for (size_t job = row.first_job; job < row.end_job && row.fault.ok(); ++job)
      row.fault = AtFrame(results[job], task.jobs[job].clip_frame);
  }
}

void BatchMaker::Render(std::span<const ImageJob> jobs, std::span<absl::Status> results,
                        Worker& worker) const {
  Renderer& renderer = *worker.renderer;
  uint64_t bytes = 0;
  for (const ImageJob& job : jobs) bytes = std::max(bytes, renderer.MemoryFor(job));
  if (bytes <= decoding_room_->own_bytes()) return renderer.Render(jobs, results);
  if (!decoding_room_->Enter(bytes, worker.context.stop)) {
    for (absl::Status& result : results) result = absl::CancelledError("the reader was stopped");
    return;
  }
  const absl::Cleanup leave = [&] {
    renderer.FreeMemory();
    decoding_room_->Leave(bytes);
  };
  renderer.Render(jobs, results);
}

// Puts substitutes into the group's bad rows, and fills the group again, until all its rows are sound.
absl::Status BatchMaker::Repair(const StepPlan& plan, std::span<Row> group, DraftBatch& draft,
                                Worker& worker) const {
  struct Search {
    absl::Status first_fault;
    Draw substitute;
    uint32_t attempts = 0;
  } searches[2];
  for (auto row = group.begin(); row != group.end();) {
    if (row->fault.ok()) {
      ++row;
      continue;
    }
    const Draw& planned = plan.rows[row->number].draw;
    auto& [first_fault, substitute, attempts] = searches[row - group.begin()];
    if (!spec_.replaces_bad_samples || !IsBadSample(row->fault))
      return Explain(*row, attempts == 0 ? planned : substitute, worker.context);
    if (attempts == 0) {
      first_fault = Explain(*row, planned, worker.context);
      if (row->number < plan.valid) {
        worker.bad_samples.push_back({row->number, static_cast<int>(planned.source),
                                      static_cast<int64_t>(IdOf(spec_.datasets, planned)),
                                      Message(first_fault)});
      }
    } else if (attempts == kMaxSubstitutes) {
      return Annotate(first_fault,
                      absl::StrFormat("%d samples drawn to replace a bad one were bad too: ", attempts));
    }

    substitute = SubstituteFor(*plan.order, planned, attempts++);
    const uint64_t seed = SeedOf(spec_.datasets, plan.after, substitute);
    absl::StatusOr<LoadedSample> loaded =
        LoadSample(*spec_.datasets[substitute.source], IdOf(spec_.datasets, substitute), spec_.fields,
                   /*salvage=*/true, worker.context, seed);
    *row = Place(row->number, substitute, seed, Share(std::move(loaded)), draft.batch);
    row->is_substitute = true;
    RunFillers(plan, group, draft, worker);
    row = group.begin();
  }
  return absl::OkStatus();
}

// Adds the sample's name and a remedy to a row's fault. The fault of a read has both already.
absl::Status BatchMaker::Explain(const Row& row, const Draw& draw, const ReadContext& context) const {
  if (!row.sample) return row.fault;
  StoredDataset& dataset = *spec_.datasets[draw.source];
  const auto paths = dataset.SourcePaths(draw.shard, context);
  const std::string sample = absl::StrFormat("sample %d (%s) of %s: ", row.sample->id,
                                             paths.ok() ? Printable((*paths)[draw.sample]) : "source unknown",
                                             dataset.DescribeShard(draw.shard));
  if (InvalidArgument.Matches(row.fault)) return Annotate(row.fault, "cannot use " + sample);
  if (row.is_unfit) {
    return Annotate(row.fault, "cannot use " + sample,
                    "; mend it, leave it out with a filter, or allow some bad samples");
  }
  const char* const mending = !Damaged.Matches(row.fault) ? "mend the source and pack again"
                              : spec_.recipe.lenient
                                  ? "pack again with the full check"
                                  : "pack again with the full check, make the recipe lenient";
  return Annotate(row.fault, "cannot decode " + sample,
                  absl::StrFormat("; %s%s, or allow some bad samples",
                                  spec_.fields.names ? "choose other `fields`, " : "", mending));
}

}  // namespace shardpack
