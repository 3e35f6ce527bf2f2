#include "packer/job/adopt/adopt.h"

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "common/base/cores.h"
#include "common/base/file_names.h"
#include "common/base/hash.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/column_file.h"
#include "common/format/limits.h"
#include "packer/input/local/labels/class_file.h"
#include "packer/job/adopt/class_names.h"
#include "packer/job/adopt/old_columns.h"
#include "packer/job/adopt/tar_indexer.h"
#include "packer/job/adopt/tar_paths.h"
#include "packer/job/append.h"
#include "packer/job/class_skew.h"
#include "packer/job/json_columns.h"
#include "packer/job/shortage.h"
#include "packer/job/staged_pack.h"
#include "packer/output/journal.h"
#include "packer/output/output_files.h"
#include "packer/output/publish.h"
#include "packer/tar/tar_blocks.h"

namespace shardpack {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStage = "index";
constexpr uint64_t kSeedsTried = 1 << 16;

// Finds the seed that a shard was packed with. A key is the hash of the source path under that seed, and
// people choose small seeds, so trying them in turn works.
uint64_t RecoverSeed(const IndexedTar& tar) {
  const std::optional<uint64_t> order = HashFromHex(tar.first_key.substr(0, tar.first_key.find('-')));
  for (uint64_t seed = 0; tar.is_ours && order && seed < kSeedsTried; ++seed) {
    if (Hash(tar.first_source_path, seed) == *order) return seed;
  }
  return 0;
}

class Adoption {
 public:
  Adoption(const AdoptOptions& options, Workspace& workspace, std::vector<std::string> paths)
      : options_(options),
        workspace_(workspace),
        paths_(std::move(paths)),
        folder_(JoinPath(workspace.root(), workspace.only_split())) {}

  absl::StatusOr<PackSummary> Run(const std::vector<std::string>& given_classes) {
    ASSIGN_OR_RETURN(old_, ExamineOutput(workspace_));
    RETURN_IF_ERROR(CheckOutput());
    RETURN_IF_ERROR(IndexAll());
    RETURN_IF_ERROR(Assemble());
    RETURN_IF_ERROR(ReportFlaws());

    const absl::StatusOr<Manifest>& before = old_dataset().manifest;
    Manifest& manifest = dataset_.manifest;
    const bool is_repair = before.ok() && before->Fingerprint() == manifest.Fingerprint();
    if (!is_repair && !options_.overwrite)
      RETURN_IF_ERROR(before.ok() ? RefuseToReplace() : CheckSurvivingIndexes());
    MarkJsonColumns(manifest.columns, options_.columns, Printable(folder_), options_.log);
    if (before.ok()) KeepHistory(*before);
    if (is_repair) {
      manifest.seed = before->seed;
      manifest.short_side = before->short_side;
      manifest.quality = before->quality;
    }
    ASSIGN_OR_RETURN(manifest.classes, ChooseClasses(given_classes, is_repair));

    RETURN_IF_ERROR(workspace_.RemoveStagesExcept({kStage}));
    const auto same_index = [](const ShardInfo& a, const ShardInfo& b) {
      return a.name == b.name && a.index_hash == b.index_hash;
    };
    const bool same_indexes = is_repair && std::ranges::equal(before->shards, manifest.shards, same_index);
    RETURN_IF_ERROR(
        Publish(workspace_, old_, {dataset_}, same_indexes ? Withdraw::kSplitList : Withdraw::kIndexes, 0));
    WarnOfClassSkew(folder_, options_.log);
    return PackSummary{.splits = {Summarize(folder_, manifest)}};
  }

 private:
  const OldDataset& old_dataset() const { return old_.datasets.at(workspace_.only_split()); }
  static std::string Staged(size_t tar) {
    return JoinPath(Workspace::RelativeStagePath(kStage), std::to_string(tar));
  }

  static std::string StagedSeek(size_t tar) { return Staged(tar) + ".seek"; }
  static std::string StagedColumns(size_t tar) { return Staged(tar) + ".col"; }

  absl::Status RefuseToReplace() const {
    return IoError(
        "%s already holds a dataset, or its indexes, that these tars do not match: they are others, in "
        "another order, or damaged; add %s to take them as they are, or choose another folder",
        Printable(folder_), options_.spell.Switch("overwrite"));
  }

  // Makes every check that does not need the tars to be read.
  absl::Status CheckOutput() {
    if (workspace_.only_split().empty() && old_.owns_splits_file)
      return InvalidArgument("%s holds splits; give one split's folder as the output", Printable(folder_));
    std::vector<std::string> files = {std::string(kManifestName)};
    for (const std::string& path : paths_) {
      files.push_back(IndexName(names_.size()));
      ASSIGN_OR_RETURN(names_.emplace_back(), PathFrom(folder_, path));
    }
    if (const auto& before = old_dataset().manifest; before.ok() && !options_.overwrite) {
      const std::set<fs::path> given(names_.begin(), names_.end());
      for (const ShardInfo& shard : before->shards) {
        if (!given.contains(fs::path(shard.name).lexically_normal())) return RefuseToReplace();
      }
    }
    return CheckPlaceFor(workspace_, old_, workspace_.only_split(), files);
  }

  absl::StatusOr<IndexedTar> IndexWithColumns(size_t number, const OldColumns& old_columns) const {
    const std::string seek_path = workspace_.Path(StagedSeek(number));
    ASSIGN_OR_RETURN(IndexedTar tar, IndexTar(paths_[number], options_, seek_path));
    ASSIGN_OR_RETURN(ColumnSet kept, old_columns.Of(tar.shard.hash));
    if (std::vector<uint32_t> removed = RemovedPositions(kept); !removed.empty()) {
      ASSIGN_OR_RETURN(tar, IndexTar(paths_[number], options_, seek_path, std::move(removed)));
      // Stands in for the history, if the manifest is lost. Each sample took at least a header.
      tar.shard.first_hash = tar.shard.hash;
      tar.shard.first_tar_bytes = tar.shard.tar_bytes + tar.shard.removed * kTarBlockBytes;
    }
    // Values may have been corrected since they were taken from the JSON.
    if (!options_.overwrite && old_columns.IsIntact(tar.shard.hash)) {
      for (const ColumnInfo& column : old_dataset().manifest->columns) tar.columns.erase(column.name);
    }
    if (!options_.overwrite) std::swap(tar.columns, kept);
    tar.columns.merge(kept);
    return tar;
  }

  // Carries over what only the old manifest knows of the shards and the columns that are still there.
  void KeepHistory(const Manifest& before) {
    Manifest& manifest = dataset_.manifest;
    for (size_t i = 0; i < std::min(before.shards.size(), manifest.shards.size()); ++i) {
      if (before.shards[i].hash != manifest.shards[i].hash) continue;
      manifest.shards[i].first_hash = before.shards[i].first_hash;
      manifest.shards[i].first_tar_bytes = before.shards[i].first_tar_bytes;
    }
    for (const ColumnInfo& known : before.columns) {
      if (FindColumn(manifest.columns, known.name) != nullptr)
        MergeColumns(manifest.columns, {{known.name, {}, known.from_json, known.grouped_by}});
    }
    std::set<uint64_t> hashes;
    for (const ShardInfo& shard : manifest.shards) hashes.insert(shard.hash);
    Examples changed;
    for (const ShardInfo& shard : before.shards) {
      if (shard.columns_bytes > 0 && !hashes.contains(shard.hash)) changed.Add(shard.name);
    }
    if (changed.count() > 0) {
      options_.log(absl::StrFormat(
          "warning: the old removals and columns are lost for %s changed or gone: %s; set them again with "
          "%s or 'shardpack annotate'",
          Quantity(changed.count(), "tar that is", "tars that are"), changed.List(),
          options_.spell("columns")));
    }
  }

  absl::Status IndexAll() {
    RETURN_IF_ERROR(workspace_.RemoveStage(kStage));  // An earlier try may have left seek files.
    RETURN_IF_ERROR(MakeFolders(workspace_.StagePath(kStage)));
    tars_.resize(paths_.size());
    const OldColumns old_columns(folder_, old_dataset(), options_.log);
    std::mutex mutex;
    PackProgress progress{.total = paths_.size()};
    if (options_.progress) options_.progress(progress);
    const auto index_one = [&](size_t i) -> absl::Status {
      ASSIGN_OR_RETURN(IndexedTar tar, IndexWithColumns(i, old_columns));
      const std::vector<ColumnInfo> described = DescribeColumns(tar.columns);
      ASSIGN_OR_RETURN(const std::string columns,
                       SerializeColumnFile(std::exchange(tar.columns, {}), tar.shard));
      if (!columns.empty()) RETURN_IF_ERROR(WriteSyncedFile(workspace_.Path(StagedColumns(i)), columns));
      RETURN_IF_ERROR(WriteSyncedFile(workspace_.Path(Staged(i)), std::exchange(tar.index, {})));
      const std::lock_guard lock(mutex);
      MergeColumns(dataset_.manifest.columns, described);
      for (const auto& [label, name] : std::exchange(tar.class_names, {}))
        RETURN_IF_ERROR(NameClass(labels_.names, label, name, paths_[i]));
      for (const std::string& warning : std::exchange(tar.warnings, {})) options_.log(warning);
      ++progress.done;
      progress.bytes += tar.shard.bytes;
      if (options_.progress) options_.progress(progress);
      tars_[i] = std::move(tar);
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(
        ParallelFor(paths_.size(), options_.threads > 0 ? options_.threads : UsableCores(), index_one));
    return SyncFolder(workspace_.StagePath(kStage));
  }

  absl::Status Assemble() {
    dataset_.split = workspace_.only_split();
    Manifest& manifest = dataset_.manifest;
    std::set<std::string> fields;
    bool in_sequence = true;
    for (size_t i = 0; i < tars_.size(); ++i) {
      const IndexedTar& tar = tars_[i];
      if (tar.shard.samples == 0) {
        options_.log(absl::StrFormat("leaving out %s: it holds no samples", Printable(paths_[i])));
        continue;
      }
      const size_t number = manifest.shards.size();
      if (number == 0) manifest.seed = RecoverSeed(tar);
      ShardInfo& shard = manifest.shards.emplace_back(tar.shard);
      shard.name = names_[i];
      // Overwriting a dataset deletes the shards that have exactly our names.
      if (!tar.is_ours && shard.name == ShardName(number, shard.compression()))
        shard.name = "./" + shard.name;
      if (tar.is_ours && NumberInName(shard.name).value_or(number) != number &&
          std::exchange(in_sequence, false)) {
        options_.log(absl::StrFormat(
            "warning: %s comes as shard %d, so from there on samples get other ids than they had",
            Printable(paths_[i]), number));
      }
      dataset_.files.push_back({IndexName(number), Staged(i)});
      if (Exists(workspace_.Path(StagedSeek(i)))) AddSeekFile(SeekName(number), StagedSeek(i));
      if (shard.columns_bytes > 0) dataset_.files.push_back({ColumnsName(number, shard), StagedColumns(i)});
      fields.insert(tar.fields.begin(), tar.fields.end());
      if (tar.highest_label > labels_.highest) {
        labels_.highest = tar.highest_label;
        labels_.highest_in = paths_[i];
      }
    }
    manifest.fields = {fields.begin(), fields.end()};
    if (!manifest.shards.empty()) return absl::OkStatus();
    return Damaged(
        "the tars hold no samples; a sample's files are named KEY.FIELD, like 0001.jpg and 0001.cls");
  }

  absl::Status ReportFlaws() const {
    Flaws flaws;
    for (const IndexedTar& tar : tars_) flaws.Add(tar.flaws);
    flaws.Report(dataset_.manifest.present(), options_.log);
    if (!options_.strict || !flaws.has_damage()) return absl::OkStatus();
    return Damaged(
        "the tars hold samples that are damaged or incomplete; see the warnings above, or index without %s",
        options_.spell.Switch("strict"));
  }

  void AddSeekFile(const std::string& name, const std::string& staged) {
    dataset_.files.push_back({name, staged});
    // A seek file whose index and manifest are lost may be replaced if it has the very bytes of the new one.
    std::set<std::string>& own = old_.datasets.at(workspace_.only_split()).own_files;
    if (own.contains(name)) return;
    const absl::StatusOr<std::string> present = ReadFile(JoinPath(folder_, name), 4 * kGiB);
    if (present.ok() && present == ReadFile(workspace_.Path(staged), 4 * kGiB)) own.insert(name);
  }

  // Where the manifest is lost, the indexes still tell whether the shards are all there and unharmed.
  absl::Status CheckSurvivingIndexes() const {
    for (const std::string& name : old_dataset().own_files) {
      if (!name.ends_with(".idx")) continue;
      const size_t number = NumberInName(name).value_or(SIZE_MAX);
      if (number >= dataset_.manifest.shards.size()) return RefuseToReplace();
      ASSIGN_OR_RETURN(const std::string surviving, ReadFile(JoinPath(folder_, name), 4 * kGiB));
      if (IndexHeader::ClaimedShardHash(surviving) != dataset_.manifest.shards[number].hash)
        return RefuseToReplace();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> ChooseClasses(const std::vector<std::string>& given,
                                                         bool is_repair) const {
    if (!options_.classes.empty()) {
      RETURN_IF_ERROR(CheckClassNames(given, options_.classes, labels_));
      return given;
    }
    if (is_repair) return old_dataset().manifest->classes;
    // The other splits also know the classes that this one has no samples of.
    const Manifest* sibling = workspace_.only_split().empty() ? nullptr : LeadingManifest(workspace_, old_);
    if (sibling != nullptr && !labels_.names.empty() && labels_.AgreeWith(sibling->classes))
      return sibling->classes;
    return DeriveClassNames(labels_, options_.spell);
  }

  const AdoptOptions& options_;
  Workspace& workspace_;
  const std::vector<std::string> paths_;
  const std::string folder_;
  OldOutput old_;
  std::vector<std::string> names_;  // The paths from `folder_`.
  std::vector<IndexedTar> tars_;
  FoundLabels labels_;
  NewDataset dataset_;
};

}  // namespace

absl::StatusOr<PackSummary> Adopt(const AdoptOptions& options) {
  ASSIGN_OR_RETURN(std::vector<std::string> paths, FindTars(options.tars));
  for (const std::string& name : options.columns) RETURN_IF_ERROR(CheckColumnName(name));
  std::vector<std::string> classes;
  if (!options.classes.empty()) {
    ASSIGN_OR_RETURN(classes,
                     ReadClasses(options.classes, {options.encoding, options.log, options.spell("encoding")},
                                 options.spell));
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Workspace> workspace,
                   Workspace::Open(options.output, options.log, options.spell.Switches()));
  PackSummary summary;
  const absl::Status status = workspace->Explain(Guarded([&]() -> absl::Status {
    ASSIGN_OR_RETURN(summary, Adoption(options, *workspace, std::move(paths)).Run(classes));
    return absl::OkStatus();
  }));
  if (workspace->is_held() && !HasJournal(workspace->work())) workspace->RemoveStage(kStage).IgnoreError();
  RETURN_IF_ERROR(ExplainShortage(status, options.spell));
  return summary;
}

}  // namespace shardpack
