#include "packer/output/journal.h"

#include "common/base/text.h"
#include "packer/output/output_files.h"
#include "packer/output/records.h"

namespace shardpack {
namespace {

// The journal's file is renamed to record which of its two lists is being run.
constexpr std::string_view kClearing = "clearing", kInstalling = "installing";

std::string InWork(const std::string& root, std::string_view name) {
  return JoinPath(JoinPath(root, kWorkName), name);
}

absl::Status Apply(const std::string& root, const Journal::Entry& entry) {
  const std::string path = JoinPath(root, entry.path), from = JoinPath(root, entry.from);
  switch (entry.action) {
    case Journal::Action::kRemove:
      return RemoveFile(path);
    case Journal::Action::kRemoveFolderIfEmpty:
      RemoveFolderIfEmpty(path);
      break;
    case Journal::Action::kMakeFolder:
      return MakeFolders(path);
    case Journal::Action::kSyncFolder:
      return Exists(path) ? SyncFolder(path) : absl::OkStatus();
    case Journal::Action::kMove: {
      absl::Status status = Rename(from, path);
      if (!NotFound.Matches(status)) return status;
      if (!Exists(path)) return Damaged("%s has gone", Printable(from));
      break;
    }
  }
  return absl::OkStatus();
}

absl::Status Run(const std::string& root, const Journal& journal) {
  if (Exists(InWork(root, kClearing))) {
    RETURN_IF_ERROR(SyncFolder(InWork(root, "")));
    for (const Journal::Entry& entry : journal.clear) RETURN_IF_ERROR(Apply(root, entry));
    RETURN_IF_ERROR(Rename(InWork(root, kClearing), InWork(root, kInstalling)));
  }
  RETURN_IF_ERROR(SyncFolder(InWork(root, "")));
  for (const Journal::Entry& entry : journal.install) RETURN_IF_ERROR(Apply(root, entry));
  return absl::OkStatus();
}

}  // namespace

absl::Status CommitJournal(const std::string& root, const Journal& journal) {
  std::string bytes;
  AppendLittle(bytes, journal.job);
  for (const auto* entries : {&journal.clear, &journal.install}) {
    AppendVarint(bytes, entries->size());
    for (const Journal::Entry& entry : *entries) {
      AppendLittle(bytes, entry.action);
      AppendString(bytes, entry.path);
      AppendString(bytes, entry.from);
    }
  }
  return WriteRecord(InWork(root, kClearing), std::move(bytes), Durability::kSynced);
}

bool HasJournal(const std::string& root) {
  return Exists(InWork(root, kClearing)) || Exists(InWork(root, kInstalling));
}

absl::StatusOr<Journal> ReadJournal(const std::string& root) {
  const std::string clearing = InWork(root, kClearing);
  ASSIGN_OR_RETURN(const std::string bytes,
                   ReadRecord(Exists(clearing) ? clearing : InWork(root, kInstalling)));
  ByteReader reader(bytes);
  Journal journal{.job = reader.Little<uint64_t>()};
  for (auto* entries : {&journal.clear, &journal.install}) {
    for (uint64_t left = reader.Varint(); left > 0 && reader.ok(); --left) {
      entries->push_back(
          {reader.Little<Journal::Action>(), std::string(reader.String()), std::string(reader.String())});
    }
  }
  return journal;
}

absl::StatusOr<uint64_t> CompleteJournal(const std::string& root, std::string_view keep,
                                         const std::string& overwrite) {
  const absl::StatusOr<Journal> journal = ReadJournal(root);
  const absl::Status status = journal.ok() ? Run(root, *journal) : journal.status();
  if (Damaged.Matches(status))
    return Annotate(status, "",
                    "; remove " + Printable(InWork(root, "")) + " and pack again with " + overwrite);
  RETURN_IF_ERROR(Annotate(status, "", "; the same command then finishes the work"));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(InWork(root, "")));
  for (const std::string& name : names) {
    if (name != keep && name != kInstalling) RETURN_IF_ERROR(RemoveTree(InWork(root, name)));
  }
  RETURN_IF_ERROR(RemoveFile(InWork(root, kInstalling)));
  return journal->job;
}

}  // namespace shardpack
