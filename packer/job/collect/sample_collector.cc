#include "packer/job/collect/sample_collector.h"

#include "common/base/hash.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "packer/input/local/labels/class_file.h"
#include "packer/input/local/listed_split.h"

namespace shardpack {
namespace {

// The path that `extract` gives a field, such as x.jpg, x.jpg.txt, key.png or clip/000001.jpg.
std::string PathOf(const std::string& source, const GivenField& given, bool is_clip) {
  if (is_clip) return JoinPath(source, given.full_name);
  const bool is_the_source = given.field.role == Field::Role::kImage && HasImageExtension(source);
  return is_the_source ? source : source + "." + given.full_name;
}

absl::Status CheckSource(const std::string& source) {
  if (!source.empty() && source.size() <= kLongestPath && source.find('\0') == std::string::npos)
    return absl::OkStatus();
  return InvalidArgument("its source is no path; give 1 to %d bytes, none of them NUL", kLongestPath);
}

}  // namespace

absl::StatusOr<std::unique_ptr<SampleCollector>> SampleCollector::Open(
    const PackOptions& options, std::optional<std::vector<std::string>> classes) {
  if (const std::string& file = options.input.labels.classes; !file.empty()) {
    ASSIGN_OR_RETURN(classes, ReadClasses(file, options.log));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Packing> packing, Packing::Begin(options));
  const InputContext& context = packing->context();
  ASSIGN_OR_RETURN(GivenLabels labels, GivenLabels::Make(context.known_classes, classes));
  Gathered gathered{std::move(packing), std::move(labels)};
  Contents& contents = *gathered.contents;
  contents.inventory.roots.push_back({.location = "the samples written", .is_archive = true});
  contents.spill = std::make_unique<Spill>(
      Spill::Plan{.folder = context.scratch, .expected_bytes = Spill::kStreamBytesGuess});
  RETURN_IF_ERROR(contents.spill->Prepare(0));
  return std::unique_ptr<SampleCollector>(new SampleCollector(options, std::move(gathered)));
}

absl::Status SampleCollector::Add(GivenSample sample) {
  RETURN_IF_ERROR(CheckFields(sample.fields));
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(CheckOpen());
  const std::string source =
      sample.source.value_or(absl::StrFormat("%09d", gathered_->packing->old_samples() + size_));
  RETURN_IF_ERROR(CheckSource(source));
  // Its place in the shuffle follows from its source alone.
  if (gathered_->sources.contains(source))
    return InvalidArgument("an earlier sample has the source '%s'; give each its own", Printable(source));
  ASSIGN_OR_RETURN(const int32_t label, gathered_->labels.Take(sample.label));
  absl::Status status = Guarded([&] { return Keep(source, label, sample.fields); });
  if (!status.ok()) gathered_.reset();
  return status;
}

absl::Status SampleCollector::CheckFields(std::vector<GivenField>& fields) {
  std::unique_lock lock(mutex_);
  if (idle_checkers_.empty()) idle_checkers_.push_back(std::make_unique<FieldChecker>());
  std::unique_ptr<FieldChecker> checker = std::move(idle_checkers_.back());
  idle_checkers_.pop_back();
  lock.unlock();
  absl::Status status = checker->Run(fields, options_.input.check);
  lock.lock();
  idle_checkers_.push_back(std::move(checker));
  return status;
}

absl::Status SampleCollector::CheckOpen() const {
  if (gathered_) return absl::OkStatus();
  return IoError("the writer of %s has failed or ended, and what it was given is gone; start a new one",
                 Printable(options_.output));
}

absl::Status SampleCollector::Keep(const std::string& source, int32_t label,
                                   const std::vector<GivenField>& fields) {
  Contents& contents = *gathered_->contents;
  Inventory& inventory = contents.inventory;
  const uint64_t order = Hash(source, options_.seed);
  const bool is_clip = fields[0].field.role == Field::Role::kImage && !fields[0].field.name.empty();
  std::vector<Catalog::Member> members;
  members.reserve(fields.size());
  for (const GivenField& given : fields) {
    members.push_back(
        {static_cast<uint32_t>(inventory.files.size()), contents.draft.fields.Number(given.field)});
    File& file = inventory.Add(0, PathOf(source, given, is_clip));
    file.bytes = given.bytes.size();
    ASSIGN_OR_RETURN(file.position, contents.spill->Put(0, order, given.bytes));
    // The shards of an interrupted Finish are used again only for the very same bytes.
    inventory.roots[0].stamp += Hash(given.bytes, Hash(file.path()));
  }
  const std::string_view kept = inventory.paths.View(source);
  gathered_->sources.insert(kept);
  contents.draft.splits[""].catalog.Add(kept, label, members);
  ++size_;
  return absl::OkStatus();
}

absl::StatusOr<PackSummary> SampleCollector::Finish() {
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(CheckOpen());
  Gathered gathered = *std::exchange(gathered_, std::nullopt);
  lock.unlock();
  gathered.sources = {};
  Contents& contents = *gathered.contents;
  Split& split = contents.draft.splits[""];
  const auto& samples = split.catalog.entries();
  if (samples.empty())
    return InvalidArgument("no samples were written for %s; a dataset needs one", Printable(options_.output));
  RETURN_IF_ERROR(contents.spill->Flush());
  contents.classes = std::move(gathered.labels).Finish(split.catalog);
  ShuffleContents(contents, options_.input.check, options_.seed);

  Input input{.classes = contents.classes};
  const size_t unlabelled = std::count_if(
      samples.begin(), samples.end(), [](const Catalog::Entry& sample) { return sample.label == kNoLabel; });
  if (unlabelled > 0 && !input.classes.empty())
    input.notes.push_back("Packed " + Quantity(unlabelled, "sample") + " without a label");
  const ShrinkOptions& shrink = options_.input.shrink;
  input.splits.push_back(
      NewListedSplit(std::move(gathered.contents), split, shrink.short_side, shrink.quality));
  return gathered.packing->Finish(std::move(input));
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
