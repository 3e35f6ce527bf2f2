#include "packer/job/split_packer.h"

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/sample/sample_builder.h"

namespace shardpack {
namespace {

std::string SkippedLine(const std::string& source, const absl::Status& fault) {
  return absl::StrFormat(R"({%s, "reason": %s})", SourceAsJson(source), JsonString(Message(fault)));
}

}  // namespace

absl::Status SplitPacker::Resume() {
  const std::vector<Selection::Run>& runs = task_.selection.runs();
  task_.settings_hash =
      Hash({reinterpret_cast<const char*>(runs.data()), runs.size() * sizeof(Selection::Run)},
           task_.settings_hash);
  RETURN_IF_ERROR(MakeFolders(task_.staging));
  ASSIGN_OR_RETURN(receipts_, KeepFinishedWork(task_.staging,
                                               {*task_.split, task_.selection, task_.settings_hash,
                                                options_.strict, task_.shown, options_.log, options_.stop}));
  if (receipts_.empty()) return absl::OkStatus();
  tally_ = receipts_.back().next;
  const size_t shards = receipts_.size() - receipts_.back().shard.shards.empty();
  options_.log(absl::StrFormat("resuming %s: keeping %s, with %s to go", task_.shown,
                               Quantity(shards, "finished shard"), Quantity(samples_left(), "sample")));
  return absl::OkStatus();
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
    result.skipped.insert(result.skipped.end(), receipt.skipped.begin(), receipt.skipped.end());
  }
  result.manifest.fields = {fields.begin(), fields.end()};
  result.source_bytes = tally_.source_bytes;
  return result;
}

absl::Status SplitPacker::Take(uint64_t position, SampleStream::Item item, ChunkStream& chunks,
                               WorkerPool& workers) {
  const Tally before = tally_;
  tally_.position = position + 1;
  if (!item.sample.ok()) return Skip(position, item);
  tally_.stamps += StampTerm(position, item.sample->stamp);
  tally_.source_bytes += item.source_bytes;
  return chunks.Add(*std::move(item.sample), before, tally_, workers);
}

absl::Status SplitPacker::Skip(uint64_t position, const SampleStream::Item& item) {
  const absl::Status& fault = item.sample.status();
  if (!Damaged.Matches(fault) && !Unsupported.Matches(fault)) return fault;
  if (options_.strict)
    return Annotate(fault, item.shown + ": ", "; mend or remove it, or pack without --strict");
  options_.log(absl::StrFormat("leaving out %s: %s", item.shown, fault.message()));
  tally_.stamps += StampTerm(position, task_.split->Stamp(position).value_or(0));
  skipped_.emplace_back(position, SkippedLine(item.source, fault));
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
