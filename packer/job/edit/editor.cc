#include "packer/job/edit/editor.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/base/cores.h"
#include "common/base/file_names.h"
#include "common/base/hash.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/dataset/removed_names.h"
#include "common/format/column_file.h"
#include "packer/job/append.h"
#include "packer/job/edit/shard_rewrite.h"
#include "packer/job/parts.h"
#include "packer/job/split_labels.h"
#include "packer/job/staged_pack.h"
#include "packer/output/journal.h"
#include "packer/output/output_files.h"

namespace shardpack {
namespace {

constexpr const char* kEditStage = "edit";
constexpr std::string_view kInterimPrefix = "changing-";
constexpr int kMostShardsEditedAtOnce = 8;

// A link takes no room and no time, but not every file system has them.
absl::Status LinkOrCopy(const std::string& from, const std::string& to) {
  if (link(from.c_str(), to.c_str()) == 0) return absl::OkStatus();
  std::error_code error;
  std::filesystem::copy_file(from, to, error);
  if (error) return SystemError(error.value(), "write", to);
  const Descriptor copy = Descriptor::Open(to, O_RDONLY);
  return copy && fsync(copy.get()) == 0 ? absl::OkStatus() : SystemError(errno, "write", to);
}

// Sets the fields to those of the `rewritten` shards, and to those of the old list that some other shard has.
absl::Status UpdateFields(Editor::Part& part, std::set<std::string> rewritten) {
  Manifest& next = part.next.manifest;
  const auto is_found = [&](const std::string& field) { return rewritten.contains(field); };
  for (size_t shard = 0; shard < next.shards.size() && !std::ranges::all_of(next.fields, is_found); ++shard) {
    if (next.shards[shard].hash != part.dataset->manifest().shards[shard].hash) continue;
    ASSIGN_OR_RETURN(const auto index, part.dataset->Index(shard));
    rewritten.insert(index->fields().begin(), index->fields().end());
  }
  next.fields.assign(rewritten.begin(), rewritten.end());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> Editor::Run(const EditOptions& options,
                                        const std::function<absl::StatusOr<std::string>(Editor&)>& change) {
  if (options.location.find("://") != std::string::npos)
    return InvalidArgument(
        "only a local dataset can be changed; change a copy, and then upload that under a new name");
  // This says best what is wrong with a folder that is no dataset, and leaves nothing in it.
  if (!Exists(JoinPath(options.location, kWorkName)) && !Exists(JoinPath(options.location, kSplitsName)))
    RETURN_IF_ERROR(StoredDataset::Open(options.location, {.log = options.log}).status());
  ASSIGN_OR_RETURN(const std::unique_ptr<Workspace> workspace,
                   Workspace::Open(options.location, options.log, OptionSpelling().Switches()));
  std::string summary;
  const absl::Status status = workspace->Explain(Guarded([&]() -> absl::Status {
    Editor editor(options, *workspace);
    RETURN_IF_ERROR(editor.Open());
    ASSIGN_OR_RETURN(summary, change(editor));
    return editor.Commit();
  }));
  if (workspace->is_held() && !HasJournal(workspace->work()))
    workspace->RemoveStage(kEditStage).IgnoreError();
  RETURN_IF_ERROR(status);
  return summary;
}

// A change would make unmerged parts useless, and they may have taken many machines hours.
absl::Status Editor::CheckNoPartsWait() const {
  ASSIGN_OR_RETURN(const std::vector<std::string> stages, workspace_.Stages());
  if (std::ranges::none_of(stages, IsPartStage)) return absl::OkStatus();
  return Mismatch("%s has packed parts that wait to be merged; run 'shardpack merge' first, or delete %s",
                  Printable(workspace_.root()), Printable(JoinPath(workspace_.root(), kWorkName)));
}

absl::Status Editor::Open() {
  RETURN_IF_ERROR(CheckNoPartsWait());
  ASSIGN_OR_RETURN(old_, ExamineOutput(workspace_));
  RETURN_IF_ERROR(workspace_.RemoveStage(kEditStage));
  if (!workspace_.only_split().empty() || old_.splits.empty()) return OpenPart(workspace_.only_split());
  for (const std::string& split : old_.splits) RETURN_IF_ERROR(OpenPart(split));
  return absl::OkStatus();
}

absl::Status Editor::OpenPart(const std::string& split) {
  const std::string folder = JoinPath(workspace_.root(), split);
  Part& part = parts_.emplace_back(
      Part{.shown = Printable(split == workspace_.only_split() ? options_.location : folder),
           .first_sample = shards_.empty() ? 0 : samples()});
  ASSIGN_OR_RETURN(part.dataset, StoredDataset::Open(folder, {.log = options_.log}));
  part.next = {.split = split, .manifest = part.dataset->manifest()};
  const std::vector<ShardInfo>& shards = part.dataset->manifest().shards;
  if (shards.empty()) return Damaged("%s has no shards; pack it again", part.shown);
  for (size_t number = 0; number < shards.size(); ++number) {
    if (!shards[number].index_folder.empty()) {
      return Damaged(
          "%s was copied in the middle of a change, or has lost %s since; it is whole, but to change it "
          "further, repack it with 'shardpack build'",
          part.shown, kWorkName);
    }
    shards_.push_back(
        {&part, number, part.first_sample + part.dataset->first_id(number), shards[number].samples});
  }
  // Such a folder is left only if the journal of a change was deleted. It could outlive a removed sample.
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(folder));
  for (const std::string& name : names) {
    if (name.starts_with(kInterimPrefix) && HashFromHex(name.substr(kInterimPrefix.size())))
      RETURN_IF_ERROR(RemoveTree(JoinPath(folder, name)));
  }
  return MakeFolders(workspace_.Path(StagedPath(part, "")));
}

const Editor::Shard& Editor::ShardOf(uint64_t sample) const {
  return *std::prev(std::ranges::upper_bound(shards_, sample, {}, &Shard::first_sample));
}

std::vector<std::string> Editor::SharedClasses() const { return LeadingManifest(workspace_, old_)->classes; }

absl::Status Editor::ForEachShard(const std::function<absl::Status(const Shard&)>& task) const {
  return ParallelFor(shards_.size(), std::min(UsableCores(), kMostShardsEditedAtOnce),
                     [&](size_t i) { return task(shards_[i]); });
}

absl::StatusOr<std::vector<int32_t>> Editor::ReadLabels() const {
  std::vector<int32_t> all(samples());
  RETURN_IF_ERROR(ForEachShard([&](const Shard& shard) -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<int32_t> labels, shard.dataset().Labels(shard.number));
    std::ranges::copy(labels, all.data() + shard.first_sample);
    return absl::OkStatus();
  }));
  return all;
}

std::string Editor::StagedPath(const Part& part, std::string_view name) const {
  return JoinPath(JoinPath(Workspace::RelativeStagePath(kEditStage), StagedFolder(part.next.split)), name);
}

absl::Status Editor::StageColumnFile(const Shard& shard, ColumnSet columns, ShardInfo& info) {
  const uint64_t old_hash = shard.dataset().manifest().shards[shard.number].columns_hash;
  ASSIGN_OR_RETURN(const std::string file, SerializeColumnFile(std::move(columns), info));
  if (file.empty() || info.columns_hash == old_hash) return absl::OkStatus();
  const std::string name = ColumnsName(shard.number, info), staged = StagedPath(*shard.part, name);
  RETURN_IF_ERROR(WriteSyncedFile(workspace_.Path(staged), file));
  const std::lock_guard lock(mutex_);
  shard.part->next.files.push_back({name, staged});
  return absl::OkStatus();
}

absl::Status Editor::StageColumns(const std::function<absl::Status(const Shard&, ColumnSet&)>& change) {
  for (Part& part : parts_) part.next.manifest.columns.clear();
  RETURN_IF_ERROR(ForEachShard([&](const Shard& shard) -> absl::Status {
    ASSIGN_OR_RETURN(ColumnSet columns, shard.dataset().ReadStoredColumns(shard.number));
    RETURN_IF_ERROR(change(shard, columns));
    Manifest& next = shard.part->next.manifest;
    std::unique_lock lock(mutex_);
    MergeColumns(next.columns, DescribeColumns(columns));
    lock.unlock();
    return StageColumnFile(shard, std::move(columns), next.shards[shard.number]);
  }));
  for (Part& part : parts_) {
    for (ColumnInfo& column : part.next.manifest.columns) {
      if (const ColumnInfo* old = FindColumn(part.dataset->manifest().columns, column.name))
        column = {old->name, column.type, old->from_json, old->grouped_by};
    }
  }
  return absl::OkStatus();
}

// An adopted tar may lie anywhere, and is replaced where it lies.
absl::Status Editor::CheckReplaceable(const Shard& shard) const {
  const ShardInfo& info = shard.dataset().manifest().shards[shard.number];
  const std::string path = workspace_.Path(JoinPath(shard.part->next.split, info.name));
  struct stat file {};
  struct stat work {};
  if (lstat(path.c_str(), &file) != 0 || stat(workspace_.work().c_str(), &work) != 0)
    return SystemError(errno, "open", path);
  const std::string folder(ParentOf(path));
  struct stat parent {};
  if (stat(folder.c_str(), &parent) != 0 || access(folder.c_str(), W_OK | X_OK) != 0)
    return SystemError(errno, "write to", folder);
  if (parent.st_dev != work.st_dev) {
    return IoError(
        "%s is on another file system than %s, so it cannot be replaced safely; index the tars into a folder "
        "beside them, or repack them",
        Printable(path), shard.part->shown);
  }
  if (S_ISLNK(file.st_mode) || file.st_nlink > 1)
    options_.log(absl::StrFormat(
        "warning: %s is a link; it is replaced, and the file that it shares keeps the old samples",
        Printable(path)));
  if (info.name != ShardName(shard.number, info.compression()))
    options_.log(absl::StrFormat("rewriting the adopted tar %s; any other index of it must be made again",
                                 Printable(path)));
  return absl::OkStatus();
}

absl::Status Editor::StageShard(const Shard& shard, const std::map<uint32_t, int32_t>& labels) {
  NewDataset& next = shard.part->next;
  const ShardInfo& old = shard.dataset().manifest().shards[shard.number];
  const auto staged = [&](const std::string& name) { return StagedPath(*shard.part, name); };
  ASSIGN_OR_RETURN(const Manifest written, RewriteShard(shard.dataset(), shard.number, labels,
                                                        next.manifest.classes, workspace_.Path(staged(""))));
  ShardInfo& info = next.manifest.shards[shard.number] = written.shards[0];
  info.name = old.name;
  info.first_hash = old.packed_hash();
  info.first_tar_bytes = old.packed_tar_bytes();

  ASSIGN_OR_RETURN(const ColumnSet before, shard.dataset().ReadStoredColumns(shard.number));
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, shard.dataset().SourcePaths(shard.number));
  std::vector<uint64_t> contents;
  ColumnSet columns;
  for (uint32_t sample = 0; sample < old.samples; ++sample) {
    if (const auto change = labels.find(sample); change != labels.end() && change->second == kRemoved) {
      if (contents.empty()) {
        ASSIGN_OR_RETURN(contents, shard.dataset().ContentHashes(shard.number));
      }
      AddRow(columns, sample,
             {{std::string(kRemovedColumn),
               RemovedNames::HashesOf(paths[sample], contents[sample], next.manifest.seed)}});
      continue;
    }
    for (const auto& [name, column] : before) AddRow(columns, sample, {{name, column.At(sample)}});
  }
  RETURN_IF_ERROR(StageColumnFile(shard, std::move(columns), info));

  const std::lock_guard lock(mutex_);
  next.files.push_back({info.name, staged(written.shards[0].name)});
  next.files.push_back({IndexName(shard.number), staged(IndexName(shard.number))});
  const std::string seek = SeekName(shard.number);
  if (Exists(workspace_.Path(staged(seek)))) {
    next.files.push_back({seek, staged(seek)});
  } else {
    next.obsolete.push_back(seek);
  }
  old_.datasets.at(next.split).own_files.insert(info.name);
  rewritten_fields_[shard.part].insert(written.fields.begin(), written.fields.end());
  return absl::OkStatus();
}

absl::StatusOr<size_t> Editor::StageLabels(const NewLabels& labels) {
  std::map<const Shard*, std::map<uint32_t, int32_t>> by_shard;
  for (const auto& [sample, label] : labels) {
    const Shard& shard = ShardOf(sample);
    by_shard[&shard][sample - shard.first_sample] = label;
  }
  for (const auto& [shard, own] : by_shard) RETURN_IF_ERROR(CheckReplaceable(*shard));
  RETURN_IF_ERROR(ForEachShard([&](const Shard& shard) {
    const auto own = by_shard.find(&shard);
    return own == by_shard.end() ? absl::OkStatus() : StageShard(shard, own->second);
  }));
  for (auto& [part, fields] : rewritten_fields_) {
    RETURN_IF_ERROR(UpdateFields(*part, std::move(fields)));
    RETURN_IF_ERROR(StageInterim(*part));
  }
  return by_shard.size();
}

absl::Status Editor::StageInterim(Part& part) {
  NewDataset& next = part.next;
  const std::string folder = std::string(kInterimPrefix) + HashToHex(next.manifest.Fingerprint());
  NewDataset::Interim interim{next.manifest, {folder, StagedPath(part, folder)}};
  RETURN_IF_ERROR(MakeFolders(workspace_.Path(interim.folder.staged)));
  for (const NewDataset::File& file : next.files) {
    if (IsColumnsName(file.name)) continue;
    const std::string& name = interim.names.emplace_back(BaseName(file.staged));
    RETURN_IF_ERROR(
        LinkOrCopy(workspace_.Path(file.staged), workspace_.Path(JoinPath(interim.folder.staged, name))));
  }
  for (size_t number = 0; number < next.manifest.shards.size(); ++number) {
    ShardInfo& shard = interim.manifest.shards[number];
    if (shard.index_hash == part.dataset->manifest().shards[number].index_hash) continue;
    shard.name = JoinPath(folder, ShardName(number, shard.compression()));
    shard.index_folder = folder;
  }
  RETURN_IF_ERROR(SyncFolder(workspace_.Path(interim.folder.staged)));
  next.interim = std::move(interim);
  return absl::OkStatus();
}

absl::Status Editor::Commit() {
  std::vector<NewDataset> changed;
  bool has_new_classes = false;
  for (const Part& part : parts_) {
    if (part.next.manifest == part.dataset->manifest()) continue;
    RETURN_IF_ERROR(SyncFolder(workspace_.Path(StagedPath(part, ""))));
    changed.push_back(part.next);
    has_new_classes |= part.next.manifest.classes != part.dataset->manifest().classes;
  }
  if (changed.empty()) return absl::OkStatus();
  if (has_new_classes) ExtendOtherSplits(old_, changed);
  RETURN_IF_ERROR(SyncFolder(workspace_.StagePath(kEditStage)));
  // The shards of an interrupted pack may hold a sample as it was.
  if (!rewritten_fields_.empty()) RETURN_IF_ERROR(workspace_.RemoveStagesExcept({kEditStage}));
  return Publish(workspace_, old_, changed, Withdraw::kNothing, 0);
}

}  // namespace shardpack
