#include "packer/output/publish.h"

#include <algorithm>

#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/limits.h"
#include "common/format/timm_info.h"
#include "packer/output/journal.h"
#include "packer/output/output_files.h"

namespace shardpack {
namespace {

using Action = Journal::Action;

// Works out the journal, and writes the small files that it moves.
class Planner {
 public:
  Planner(const Workspace& workspace, const OldOutput& old, const std::vector<NewDataset>& datasets,
          Withdraw withdraw)
      : workspace_(workspace),
        old_(old),
        datasets_(datasets),
        withdraw_(withdraw),
        replaces_all_(withdraw == Withdraw::kEverything && workspace.only_split().empty()) {}

  absl::StatusOr<Journal> Plan() {
    for (const NewDataset& dataset : datasets_) {
      std::vector<std::string> names = {std::string(kManifestName)};
      for (const NewDataset::File& file : dataset.files) names.push_back(file.name);
      if (dataset.skipped && !dataset.skipped->empty()) names.emplace_back(kSkippedName);
      RETURN_IF_ERROR(CheckPlaceFor(workspace_, old_, dataset.split, names));
    }
    RETURN_IF_ERROR(MakeFolders(workspace_.Path(Outgoing())));
    if (withdraw_ != Withdraw::kNothing) PlanClearing();
    for (const NewDataset& dataset : datasets_) {
      if (dataset.interim) RETURN_IF_ERROR(PlanInterim(dataset, *dataset.interim));
    }
    RETURN_IF_ERROR(PlanInstalling());
    RETURN_IF_ERROR(SyncFolder(workspace_.Path(Outgoing())));
    RETURN_IF_ERROR(SyncFolder(workspace_.root()));
    return std::move(journal_);
  }

  static std::string Outgoing() { return JoinPath(kWorkName, "outgoing"); }

 private:
  const NewDataset* Find(const std::string& split) const {
    const auto found = std::find_if(datasets_.begin(), datasets_.end(),
                                    [&](const NewDataset& dataset) { return dataset.split == split; });
    return found == datasets_.end() ? nullptr : &*found;
  }

  void Remove(const std::string& split, std::string_view name) {
    if (old_.datasets.at(split).own_files.contains(std::string(name)))
      journal_.clear.push_back({Action::kRemove, JoinPath(split, name)});
  }

  // Manifests are removed before the files that they name, so that no reader opens half a dataset.
  void PlanClearing() {
    if (old_.owns_splits_file && (replaces_all_ || datasets_.size() > 1))
      journal_.clear.push_back({Action::kRemove, std::string(kSplitsName)});
    if (withdraw_ != Withdraw::kSplitList) Remove("", kTimmInfoName);
    if (!journal_.clear.empty()) journal_.clear.push_back({Action::kSyncFolder});
    std::vector<std::string> going;
    for (const auto& [split, dataset] : old_.datasets) {
      if (withdraw_ == Withdraw::kSplitList || !dataset.exists() ||
          !(replaces_all_ || split == workspace_.only_split()))
        continue;
      going.push_back(split);
      Remove(split, kManifestName);
      Remove(split, kTimmInfoName);
      journal_.clear.push_back({Action::kSyncFolder, split});
    }
    for (const std::string& split : going) {
      for (const std::string& name : old_.datasets.at(split).own_files) {
        if (withdraw_ == Withdraw::kEverything || name.ends_with(".idx") || name.ends_with(".seek"))
          Remove(split, name);
      }
      journal_.clear.push_back({Action::kSyncFolder, split});
      if (!split.empty() && !Find(split)) journal_.clear.push_back({Action::kRemoveFolderIfEmpty, split});
    }
  }

  absl::Status PlanInterim(const NewDataset& dataset, const NewDataset::Interim& interim) {
    for (const NewDataset::File& file : dataset.files) {
      if (IsColumnsName(file.name))
        journal_.clear.push_back({Action::kMove, JoinPath(dataset.split, file.name), file.staged});
    }
    journal_.clear.push_back(
        {Action::kMove, JoinPath(dataset.split, interim.folder.name), interim.folder.staged});
    journal_.clear.push_back({Action::kSyncFolder, dataset.split});
    RETURN_IF_ERROR(
        Install(JoinPath(dataset.split, kManifestName), SerializeManifest(interim.manifest), journal_.clear));
    journal_.clear.push_back({Action::kSyncFolder, dataset.split});
    return absl::OkStatus();
  }

  // Removes what the new manifest no longer names. Returns whether there is anything.
  bool PlanTidying(const NewDataset& dataset) {
    std::set<std::string> names = old_.datasets.at(dataset.split).own_files;
    std::erase_if(names, std::not_fn(IsColumnsName));
    for (size_t i = 0; i < dataset.manifest.shards.size(); ++i)
      names.erase(ColumnsName(i, dataset.manifest.shards[i]));
    names.insert(dataset.obsolete.begin(), dataset.obsolete.end());
    for (const std::string& name : names)
      journal_.install.push_back({Action::kRemove, JoinPath(dataset.split, name)});
    if (!dataset.interim) return !names.empty();
    const std::string folder = JoinPath(dataset.split, dataset.interim->folder.name);
    for (const std::string& name : dataset.interim->names)
      journal_.install.push_back({Action::kRemove, JoinPath(folder, name)});
    journal_.install.push_back({Action::kRemoveFolderIfEmpty, folder});
    return true;
  }

  absl::Status PlanInstalling() {
    for (const NewDataset& dataset : datasets_) {
      journal_.install.push_back({Action::kMakeFolder, dataset.split});
      for (const NewDataset::File& file : dataset.files) {
        journal_.install.push_back({Action::kMove, JoinPath(dataset.split, file.name), file.staged});
        // An adopted tar may lie in another folder.
        if (const std::string_view folder = ParentOf(file.name); !folder.empty())
          journal_.install.push_back({Action::kSyncFolder, JoinPath(dataset.split, folder)});
      }
      if (dataset.skipped && dataset.skipped->empty()) Remove(dataset.split, kSkippedName);
      if (dataset.skipped && !dataset.skipped->empty())
        RETURN_IF_ERROR(Install(JoinPath(dataset.split, kSkippedName), *dataset.skipped));
    }
    SyncDatasets();
    for (const NewDataset& dataset : datasets_)
      RETURN_IF_ERROR(InstallTimmInfo(dataset.split, {{dataset.split, "", &dataset.manifest}}));
    for (const NewDataset& dataset : datasets_) RETURN_IF_ERROR(InstallManifest(dataset));
    SyncDatasets();
    for (const NewDataset& dataset : datasets_) {
      if (PlanTidying(dataset)) journal_.install.push_back({Action::kSyncFolder, dataset.split});
    }
    return datasets_.front().split.empty() ? absl::OkStatus() : InstallSplits();
  }

  // Fails if the manifest is over a limit, since no reader would open it.
  absl::Status InstallManifest(const NewDataset& dataset) {
    const std::string path = JoinPath(dataset.split, kManifestName),
                      text = SerializeManifest(dataset.manifest);
    absl::Status fits = CheckLimits(dataset.manifest);
    if (fits.ok() && text.size() > kMaxManifestBytes) {
      fits = Unsupported("it has %s, over the limit of %s; use larger shards, or fewer classes",
                         FormatSize(text.size()), FormatSize(kMaxManifestBytes));
    }
    if (fits.ok()) return Install(path, text);
    return Annotate(fits, "cannot write " + Printable(JoinPath(workspace_.root(), path)) + ": ");
  }

  absl::Status InstallSplits() {
    std::vector<std::string> splits = replaces_all_ ? std::vector<std::string>() : old_.splits;
    for (const NewDataset& dataset : datasets_) {
      if (std::count(splits.begin(), splits.end(), dataset.split) == 0) splits.push_back(dataset.split);
    }
    std::vector<TimmSplit> for_timm;
    for (const std::string& split : splits) {
      if (const NewDataset* dataset = Find(split)) {
        for_timm.push_back({split, split, &dataset->manifest});
      } else if (const auto& manifest = old_.datasets.at(split).manifest; manifest.ok()) {
        for_timm.push_back({split, split, &*manifest});
      }
    }
    RETURN_IF_ERROR(InstallTimmInfo("", for_timm));
    RETURN_IF_ERROR(Install(std::string(kSplitsName), SerializeSplits(splits)));
    journal_.install.push_back({Action::kSyncFolder});
    return absl::OkStatus();
  }

  absl::Status InstallTimmInfo(const std::string& folder, const std::vector<TimmSplit>& splits) {
    const std::string path = JoinPath(folder, kTimmInfoName), full_path = JoinPath(workspace_.root(), path);
    if (!Exists(full_path) || old_.datasets.at(folder).own_files.contains(std::string(kTimmInfoName)))
      return Install(path, SerializeTimmInfo(splits));
    workspace_.log()(
        absl::StrFormat("leaving %s as it is, since shardpack did not write it", Printable(full_path)));
    return absl::OkStatus();
  }

  absl::Status Install(const std::string& path, std::string_view bytes) {
    return Install(path, bytes, journal_.install);
  }

  absl::Status Install(const std::string& path, std::string_view bytes,
                       std::vector<Journal::Entry>& entries) {
    const std::string staged =
        JoinPath(Outgoing(), std::to_string(journal_.clear.size() + journal_.install.size()));
    entries.push_back({Action::kMove, path, staged});
    return WriteSyncedFile(workspace_.Path(staged), bytes);
  }

  void SyncDatasets() {
    for (const NewDataset& dataset : datasets_)
      journal_.install.push_back({Action::kSyncFolder, dataset.split});
  }

  const Workspace& workspace_;
  const OldOutput& old_;
  const std::vector<NewDataset>& datasets_;
  const Withdraw withdraw_;
  const bool replaces_all_;
  Journal journal_;
};

}  // namespace

absl::Status Publish(Workspace& workspace, const OldOutput& old, const std::vector<NewDataset>& datasets,
                     Withdraw withdraw, uint64_t job) {
  RETURN_IF_ERROR(workspace.CheckHeld());
  absl::StatusOr<Journal> journal = Planner(workspace, old, datasets, withdraw).Plan();
  if (journal.ok()) journal->job = job;
  absl::Status status = journal.ok() ? CommitJournal(workspace.work(), *journal) : journal.status();
  if (status.ok()) return workspace.CompletePublication().status();
  if (!HasJournal(workspace.work())) RemoveTree(workspace.Path(Planner::Outgoing())).IgnoreError();
  return status;
}

}  // namespace shardpack
