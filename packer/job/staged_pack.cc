#include "packer/job/staged_pack.h"

#include <algorithm>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "packer/job/append.h"
#include "packer/job/append_review.h"
#include "packer/job/checkpoints.h"
#include "packer/job/split_labels.h"
#include "packer/output/output_files.h"
#include "packer/output/publish.h"
#include "packer/output/records.h"

namespace shardpack {
namespace {

std::string RecordPath(const Workspace& workspace, const std::string& stage) {
  return JoinPath(workspace.StagePath(stage), "finished");
}

// The new shards take the numbers after those that the dataset has.
void AddShards(const Workspace& workspace, const StagedPack& part, const StagedSplit& split,
               NewDataset& dataset) {
  Manifest& manifest = dataset.manifest;
  const std::string folder = JoinPath(Workspace::RelativeStagePath(part.stage), StagedFolder(split.name));
  for (size_t i = 0; i < split.manifest.shards.size(); ++i) {
    ShardInfo shard = split.manifest.shards[i];
    const std::string name = ShardName(manifest.shards.size(), shard.compression());
    dataset.files.push_back({name, JoinPath(folder, std::exchange(shard.name, name))});
    dataset.files.push_back({IndexName(manifest.shards.size()), JoinPath(folder, IndexName(i))});
    if (const std::string seek = JoinPath(folder, SeekName(i)); Exists(workspace.Path(seek)))
      dataset.files.push_back({SeekName(manifest.shards.size()), seek});
    if (shard.columns_bytes > 0)
      dataset.files.push_back(
          {ColumnsName(manifest.shards.size(), shard), JoinPath(folder, ColumnsName(i, shard))});
    manifest.shards.push_back(std::move(shard));
  }
  MergeColumns(manifest.columns, split.manifest.columns);
  std::set<std::string> fields(manifest.fields.begin(), manifest.fields.end());
  fields.insert(split.manifest.fields.begin(), split.manifest.fields.end());
  manifest.fields = {fields.begin(), fields.end()};
}

absl::StatusOr<NewDataset> Join(const Workspace& workspace, const OldOutput& old,
                                std::span<const StagedPack> parts, size_t number, SplitSummary& summary) {
  const StagedSplit& first = parts.front().splits[number];
  const std::string folder = JoinPath(workspace.root(), first.name);
  NewDataset dataset{.split = first.name, .manifest = first.manifest};
  dataset.manifest.shards.clear();
  std::vector<std::string> skipped;
  std::vector<ColumnInfo> old_columns;
  if (const auto& base = old.datasets.at(first.name).manifest; parts.front().append && base.ok()) {
    dataset.manifest = *base;
    old_columns = base->columns;
    if (first.manifest.classes.size() > base->classes.size())
      dataset.manifest.classes = first.manifest.classes;
    ASSIGN_OR_RETURN(skipped, ReadSkippedLines(folder));
  }
  const uint64_t old_samples = dataset.manifest.present();

  std::set<std::string_view> retried;
  for (const StagedPack& part : parts) {
    RETURN_IF_ERROR(
        CheckColumnsFit(old_columns, Printable(folder), part.splits[number].manifest.columns, "the source"));
    AddShards(workspace, part, part.splits[number], dataset);
    retried.insert(part.splits[number].retried.begin(), part.splits[number].retried.end());
  }
  if (dataset.manifest.shards.empty())
    return Damaged("none of the images for %s could be used; see the reasons above", Printable(folder));
  std::erase_if(skipped, [&](const std::string& line) { return retried.contains(line); });

  summary = Summarize(folder, dataset.manifest);
  summary.old_samples = old_samples;
  summary.damaged_list = JoinPath(folder, kSkippedName);
  for (const StagedPack& part : parts) {
    const StagedSplit& split = part.splits[number];
    skipped.insert(skipped.end(), split.skipped.begin(), split.skipped.end());
    summary.source_bytes += split.source_bytes;
    summary.existing += split.existing;
    summary.damaged += split.skipped.size();
  }
  std::string& text = dataset.skipped.emplace();
  for (const std::string& line : skipped) text += line + "\n";
  return dataset;
}

}  // namespace

std::string StagedFolder(const std::string& split) { return "split-" + split; }

absl::Status SaveStagedPack(const Workspace& workspace, const StagedPack& pack) {
  std::string bytes;
  AppendString(bytes, pack.options);
  for (const uint64_t value : {pack.input_hash, pack.base, uint64_t{pack.overwrite}, uint64_t{pack.append}})
    AppendVarint(bytes, value);
  AppendStrings(bytes, pack.notes);
  for (const StagedSplit& split : pack.splits) {
    AppendString(bytes, split.name);
    AppendStrings(bytes, split.skipped);
    AppendStrings(bytes, split.retried);
    AppendVarint(bytes, split.source_bytes);
    AppendVarint(bytes, split.existing);
    AppendString(bytes, SerializeManifest(split.manifest));
  }
  RETURN_IF_ERROR(SyncFolder(JoinPath(workspace.StagePath(pack.stage), "..")));
  return WriteRecord(RecordPath(workspace, pack.stage), std::move(bytes), Durability::kSynced);
}

absl::StatusOr<StagedPack> LoadStagedPack(const Workspace& workspace, const std::string& stage) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadRecord(RecordPath(workspace, stage)));
  ByteReader reader(bytes);
  StagedPack pack{.stage = stage,
                  .options = std::string(reader.String()),
                  .input_hash = reader.Varint(),
                  .base = reader.Varint(),
                  .overwrite = reader.Varint() != 0,
                  .append = reader.Varint() != 0,
                  .notes = ReadStrings(reader)};
  while (reader.remaining() > 0) {
    pack.splits.push_back({.name = std::string(reader.String()),
                           .skipped = ReadStrings(reader),
                           .retried = ReadStrings(reader),
                           .source_bytes = reader.Varint(),
                           .existing = reader.Varint()});
    ASSIGN_OR_RETURN(pack.splits.back().manifest, ParseManifest(reader.String()));
  }
  return pack;
}

absl::Status ForgetStagedPack(const Workspace& workspace, const std::string& stage) {
  return RemoveFile(RecordPath(workspace, stage));
}

absl::Status CheckStagedPack(const Workspace& workspace, const StagedPack& pack) {
  RETURN_IF_ERROR(workspace.CheckHeld());
  for (const StagedSplit& split : pack.splits) {
    const std::string folder = JoinPath(workspace.StagePath(pack.stage), StagedFolder(split.name));
    for (size_t shard = 0; shard < split.manifest.shards.size(); ++shard)
      RETURN_IF_ERROR(CheckStagedShard(folder, shard, split.manifest.shards[shard], Depth::kIndexAndSize));
  }
  return absl::OkStatus();
}

uint64_t BaseIdentity(const OldOutput& old) {
  uint64_t identity = 0;
  for (const auto& [split, dataset] : old.datasets) {
    if (dataset.manifest.ok()) identity = Hash(split + SerializeManifest(*dataset.manifest), identity);
  }
  return identity;
}

absl::StatusOr<PackSummary> PublishParts(Workspace& workspace, std::span<const StagedPack> parts,
                                         uint64_t job) {
  const StagedPack& first = parts.front();
  std::vector<std::string> names;
  names.reserve(first.splits.size());
  for (const StagedSplit& split : first.splits) names.push_back(split.name);
  ASSIGN_OR_RETURN(const OldOutput old, ExamineOutput(workspace, names));
  if (!first.append && !first.overwrite) RETURN_IF_ERROR(CheckNothingToOverwrite(workspace, old, names));
  const auto is_stale = [base = BaseIdentity(old)](const StagedPack& part) { return part.base != base; };
  const bool keeps_old_labels = first.append || !workspace.only_split().empty();
  if (keeps_old_labels && std::any_of(parts.begin(), parts.end(), is_stale)) {
    return Mismatch("the dataset in %s has changed since the %s began; run that again",
                    Printable(workspace.root()), first.append ? "append" : "pack");
  }

  PackSummary summary{.notes = first.notes};
  std::vector<NewDataset> datasets;
  for (size_t i = 0; i < names.size(); ++i) {
    ASSIGN_OR_RETURN(datasets.emplace_back(), Join(workspace, old, parts, i, summary.splits.emplace_back()));
  }
  if (keeps_old_labels) ExtendOtherSplits(old, datasets);
  RETURN_IF_ERROR(
      Publish(workspace, old, datasets, first.overwrite ? Withdraw::kEverything : Withdraw::kSplitList, job));
  for (size_t i = 0; i < names.size(); ++i) {
    if (const SplitSummary& split = summary.splits[i];
        split.old_samples > 0 && split.samples > split.old_samples)
      ReviewAppend(split.folder, old.datasets.at(names[i]).manifest->shards.size(), workspace.log());
  }
  return summary;
}

SplitSummary Summarize(const std::string& folder, const Manifest& manifest) {
  return {.folder = folder,
          .samples = manifest.present(),
          .classes = manifest.classes.size(),
          .shards = manifest.shards.size(),
          .packed_bytes = manifest.bytes()};
}

absl::StatusOr<PackSummary> SummarizeOutput(const Workspace& workspace) {
  ASSIGN_OR_RETURN(const OldOutput old, ExamineOutput(workspace));
  PackSummary summary;
  for (const auto& [split, dataset] : old.datasets) {
    if (dataset.manifest.ok())
      summary.splits.push_back(Summarize(JoinPath(workspace.root(), split), *dataset.manifest));
  }
  return summary;
}

}  // namespace shardpack
