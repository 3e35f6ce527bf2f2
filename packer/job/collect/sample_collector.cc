#include "packer/job/collect/sample_collector.h"

#include "common/base/file_names.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/input/local/labels/class_file.h"
#include "packer/job/shortage.h"

namespace shardpack {

absl::StatusOr<std::unique_ptr<SampleCollector>> SampleCollector::Open(
    const PackOptions& options, std::optional<std::vector<std::string>> classes) {
  if (const std::string& file = options.input.labels.classes; !file.empty()) {
    ASSIGN_OR_RETURN(classes, ReadClasses(file, {options.encoding, options.log, options.spell("encoding")},
                                          options.spell));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Packing> packing, Packing::Begin(options));
  const InputContext& context = packing->context();
  ASSIGN_OR_RETURN(GivenLabels labels, GivenLabels::Make(context.known_classes, classes));
  Gathered gathered{std::move(packing), std::move(labels), std::make_unique<CollectedSplit>(context)};
  RETURN_IF_ERROR(gathered.packing->Explain(gathered.split->Prepare()));
  return std::unique_ptr<SampleCollector>(new SampleCollector(options, std::move(gathered)));
}

absl::Status SampleCollector::Add(GivenSample sample) {
  RETURN_IF_ERROR(CheckFields(sample.fields));
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(CheckOpen());
  const std::string path =
      sample.source_path.value_or(absl::StrFormat("%09d", gathered_->packing->old_samples() + size_));
  if (path.empty() || path.size() > kLongestPath || path.find('\0') != std::string::npos)
    return InvalidArgument("its source is no path; give 1 to %d bytes, none of them NUL", kLongestPath);
  // A sample's place in the shuffle follows from its source path alone.
  if (gathered_->split->Has(path))
    return InvalidArgument("an earlier sample has the source '%s'; give each its own", Printable(path));
  ASSIGN_OR_RETURN(const int32_t label, gathered_->labels.Take(sample.label));
  absl::Status status =
      gathered_->packing->Explain(Guarded([&] { return gathered_->split->Add(path, label, sample.fields); }));
  if (!status.ok()) gathered_.reset();
  size_ += status.ok();
  return status;
}

absl::Status SampleCollector::CheckFields(std::vector<GivenField>& fields) {
  std::unique_lock lock(mutex_);
  if (idle_builders_.empty()) idle_builders_.push_back(std::make_unique<SampleBuilder>());
  std::unique_ptr<SampleBuilder> builder = std::move(idle_builders_.back());
  idle_builders_.pop_back();
  lock.unlock();
  absl::Status status = CheckGivenFields(fields, options_.input.check, *builder);
  lock.lock();
  idle_builders_.push_back(std::move(builder));
  return status;
}

absl::Status SampleCollector::CheckOpen() const {
  if (gathered_) return absl::OkStatus();
  return IoError("the writer of %s has failed or ended, and what it was given is gone; start a new one",
                 Printable(options_.output));
}

absl::StatusOr<PackSummary> SampleCollector::Finish() {
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(CheckOpen());
  Gathered gathered = *std::exchange(gathered_, std::nullopt);
  lock.unlock();
  if (gathered.split->size() == 0)
    return InvalidArgument("no samples were written for %s; a dataset needs one", Printable(options_.output));
  PackSummary summary;
  const absl::Status status = Guarded([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const size_t unlabelled, gathered.split->Close(options_.input, gathered.labels));
    Input input;
    if (unlabelled > 0 && !gathered.split->settings.classes.empty())
      input.notes.push_back("Packed " + Quantity(unlabelled, "sample") + " without a label");
    input.splits.push_back(std::move(gathered.split));
    ASSIGN_OR_RETURN(summary, gathered.packing->Finish(std::move(input)));
    return absl::OkStatus();
  });
  RETURN_IF_ERROR(ExplainShortage(gathered.packing->Explain(status), options_.spell));
  return summary;
}

void SampleCollector::Discard() {
  const std::lock_guard lock(mutex_);
  gathered_.reset();
}

uint64_t SampleCollector::size() const {
  const std::lock_guard lock(mutex_);
  return size_;
}

}  // namespace shardpack
