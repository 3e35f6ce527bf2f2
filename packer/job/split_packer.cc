#include "packer/job/split_packer.h"

#include <atomic>
#include <set>

#include "common/base/hash.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/job/json_columns.h"
#include "packer/sample/sample_builder.h"

namespace shardpack {
namespace {

// Only so many samples are named for one kind of fault, since it usually affects all if it affects any.
constexpr uint64_t kUnfitNamed = 20;

}  // namespace

absl::Status SplitPacker::Resume() {
  const std::vector<Selection::Run>& runs = task_.selection.runs();
  task_.settings_hash =
      Hash({reinterpret_cast<const char*>(runs.data()), runs.size() * sizeof(Selection::Run)},
           task_.settings_hash);
  RETURN_IF_ERROR(MakeFolders(task_.staging));
  ASSIGN_OR_RETURN(receipts_, KeepFinishedWork(task_.staging, {*task_.split, task_.selection,
                                                               task_.settings_hash, task_.shown, options_}));
  if (receipts_.empty()) return absl::OkStatus();
  tally_ = receipts_.back().next;
  const size_t shards = receipts_.size() - receipts_.back().shard.shards.empty();
  options_.log(absl::StrFormat("resuming %s: keeping %s, with %s to go", task_.shown,
                               Quantity(shards, "finished shard"), Quantity(samples_left(), "sample")));
  return absl::OkStatus();
}

uint64_t SplitPacker::EstimateBytesLeft(size_t first) const {
  constexpr size_t kFilesExamined = 64, kFilesShrunk = 16;
  const InputSplit& split = *task_.split;
  const bool shrinks = split.settings.short_side > 0;
  if (samples_left() == 0) return 0;
  uint64_t samples = 0, files = 0;
  while (first + samples < split.size() && files < (shrinks ? kFilesShrunk : kFilesExamined))
    files += std::max<size_t>(1, split.Outline(first + samples++).fields.size());
  // A sample that cannot be read counts as empty here, and is reported when it is packed.
  std::atomic<uint64_t> bytes = 0;
  // Examining files is mostly waiting, so many go at once. Shrinking takes memory, so it goes one at a time.
  ParallelFor(samples, shrinks ? 1 : kFilesExamined / 2, [&](size_t i) {
    if (!shrinks) {
      bytes += split.Examine(first + i).value_or(InputSplit::Facts()).bytes;
    } else if (SampleInMemory read; read.Read(split, first + i, [](uint64_t) { return true; }).ok()) {
      bytes += SampleBuilder().BuildSample(read.input, split.settings).value_or(BuiltSample()).tar.size();
    }
    return absl::OkStatus();
  }).IgnoreError();
  return MulDiv(bytes, samples_left(), samples);
}

absl::StatusOr<StagedSplit> SplitPacker::Run(PackProgress& progress) {
  if (const Selection left = task_.selection.Within(tally_.position); left.size() > 0) {
    ASSIGN_OR_RETURN(ShardWriter writer, ShardWriter::Make(task_.staging, receipts_.size(),
                                                           options_.shard_bytes, task_.compression));
    ChunkStream chunks(std::move(writer), task_.threads, std::bind_front(&SplitPacker::Checkpoint, this));
    const auto take = [&](uint64_t position, SampleStream::Item item, WorkerPool& workers) {
      RETURN_IF_ERROR(CheckNotStopped(options_.stop));
      ++progress.done;
      progress.bytes += item.source_bytes;
      RETURN_IF_ERROR(Take(position, std::move(item), chunks, workers));
      if (options_.progress) options_.progress(progress);
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(ReadSelection(*task_.split, left, task_.threads, take, [&] { return chunks.Drain(); }));
    RETURN_IF_ERROR(chunks.Finish(tally_));
  }
  RETURN_IF_ERROR(SyncFolder(task_.staging));

  StagedSplit result = task_.result;
  std::set<std::string> fields;
  for (const Receipt& receipt : receipts_) {
    for (const ShardInfo& shard : receipt.shard.shards) result.manifest.shards.push_back(shard);
    fields.insert(receipt.shard.fields.begin(), receipt.shard.fields.end());
    MergeColumns(result.manifest.columns, receipt.shard.columns);
    result.skipped.insert(result.skipped.end(), receipt.skipped.begin(), receipt.skipped.end());
  }
  result.manifest.fields = {fields.begin(), fields.end()};
  if (!result.manifest.shards.empty())
    MarkJsonColumns(result.manifest.columns, task_.split->settings.json_keys, task_.shown, options_.log);
  result.source_bytes = tally_.source_bytes;
  return result;
}

void SplitPacker::AddNotes(std::vector<std::string>& notes) const {
  const std::string where = task_.split->name.empty() ? "" : " in " + task_.split->name;
  if (rotated_ > 0)
    notes.push_back(
        absl::StrFormat("Found an EXIF rotation on %s%s; as in torchvision, readers apply it only on request",
                        Quantity(rotated_, "image"), where));
  if (bad_json_ > 0)
    notes.push_back(absl::StrFormat("Found JSON that cannot be read in %s%s, whose columns are null",
                                    Quantity(bad_json_, "sample"), where));
  if (unfit_ > 0) {
    notes.push_back(
        absl::StrFormat("Packed %s%s whose masks or frames a recipe refuses; mend them, set max_bad_samples, "
                        "or read them with "
                        "a Python transform",
                        Quantity(unfit_, "sample"), where));
  }
  if (misplaced_boxes_ > 0)
    notes.push_back(absl::StrFormat("Packed %s%s whose boxes do not fit the image's size",
                                    Quantity(misplaced_boxes_, "sample"), where));
  if (imageless_ > 0 && pictured_ > 0) {
    notes.push_back(
        absl::StrFormat("Packed %s%s without an image, which a recipe refuses unless max_bad_samples "
                        "allows it",
                        Quantity(imageless_, "sample"), where));
  }
  // Each of them takes about as long to read as five others.
  if (could_be_faster_ * 50 > pictured_) {
    notes.push_back(
        absl::StrFormat("Packed %s%s with JPEGs that are slow to read, such as progressive ones; %s makes "
                        "most of them fast, and changes no pixel",
                        Quantity(could_be_faster_, "sample"), where, options_.spell.Switch("optimize_jpeg")));
  }
  if (kept_large_ > 0)
    notes.push_back(absl::StrFormat("Kept %s%s at full size, since only PNG and JPEG masks can be shrunk",
                                    Quantity(kept_large_, "sample"), where));
}

absl::Status SplitPacker::Take(uint64_t position, SampleStream::Item item, ChunkStream& chunks,
                               WorkerPool& workers) {
  const Tally before = tally_;
  tally_.position = position + 1;
  task_.split->PassTo(position + 1);
  if (!item.sample.ok()) return Skip(position, item.sample.status());
  tally_.stamps += StampTerm(position, item.stamp);
  rotated_ += item.sample->record.image.orientation > 1;
  could_be_faster_ += item.sample->could_be_faster;
  kept_large_ += item.sample->kept_large;
  bad_json_ += item.sample->has_bad_json;
  imageless_ += item.sample->record.image.format == 0;
  pictured_ += item.sample->record.image.format != 0;
  if (!item.sample->unfit.empty() && ++unfit_ <= kUnfitNamed) {
    options_.log(absl::StrFormat("warning: a recipe cannot use all of %s: %s",
                                 Printable(task_.split->Locate(position)), item.sample->unfit));
  }
  if (const std::string& doubt = item.sample->misplaced_boxes; !doubt.empty()) {
    const std::string line = Printable(task_.split->Locate(position)) + ": " + doubt;
    if (options_.strict) return Damaged("%s; mend the annotations", line);
    if (++misplaced_boxes_ <= kUnfitNamed) options_.log("warning: " + line);
  }
  tally_.source_bytes += item.source_bytes;
  return chunks.Add(*std::move(item.sample), before, tally_, workers);
}

absl::Status SplitPacker::Skip(uint64_t position, const absl::Status& fault) {
  if (!IsBadSample(fault)) return fault;
  const InputSplit& split = *task_.split;
  const std::string shown = Printable(split.Locate(position));
  if (options_.strict)
    return Annotate(fault, shown + ": ",
                    "; mend or remove it, or pack without " + options_.spell.Switch("strict"));
  options_.log(absl::StrFormat("leaving out %s: %s", shown, fault.message()));
  tally_.stamps += StampTerm(position, split.Examine(position).value_or(InputSplit::Facts()).stamp);
  skipped_.emplace_back(
      position, absl::StrFormat(R"({%s, "reason": %s})", SourcePathAsJson(split.source_path(position)),
                                JsonString(Message(fault))));
  return absl::OkStatus();
}

absl::Status SplitPacker::Checkpoint(Manifest shard, const Tally& next, const Tally& seen) {
  Receipt receipt{task_.settings_hash, std::move(shard), next, seen};
  for (; !skipped_.empty() && skipped_.front().first < next.position; skipped_.pop_front())
    receipt.skipped.push_back(std::move(skipped_.front().second));
  receipts_.push_back(std::move(receipt));
  return WriteReceipt(task_.staging, receipts_.size() - 1, receipts_.back());
}

}  // namespace shardpack
