#include "packer/destination.h"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/output_files.h"
#include "packer/source/listing.h"

namespace shardpack {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWorkName = ".shardpack-work";

bool Exists(const std::string& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

absl::Status CheckApart(const std::string& source, const std::string& output) {
  std::error_code error;
  const fs::path from = fs::weakly_canonical(fs::absolute(source, error), error);
  const fs::path to = fs::weakly_canonical(fs::absolute(output, error), error);
  const fs::path below = to.lexically_relative(from);
  if (error || below.empty() || *below.begin() == "..") return absl::OkStatus();
  return InvalidArgument(
      "the output %s lies within the source %s, which is never changed; choose a folder outside it",
      Printable(output), Printable(source));
}

// Files of our naming that are already in a folder.
absl::StatusOr<std::vector<std::string>> DatasetFiles(const std::string& folder) {
  if (!Exists(folder)) return std::vector<std::string>();
  ASSIGN_OR_RETURN(Listing listing, ListFolder(folder));
  std::erase_if(listing.files, [](const std::string& name) {
    const size_t number = name.starts_with("shard-") ? std::strtoull(name.c_str() + 6, nullptr, 10) : 0;
    return name != kManifestName && name != kSkippedName && name != IndexName(number) &&
           name != ShardName(number, Compression::kZstd) && name != ShardName(number, Compression::kNone);
  });
  return std::move(listing.files);
}

absl::Status RefuseToOverwrite(const std::string& folder, std::string_view what) {
  return IoError("%s already holds %s; add --overwrite to replace it, or choose another folder",
                 Printable(folder), what);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Destination>> Destination::Open(const PackOptions& options) {
  const std::string& folder = options.output;
  if (folder.empty() || folder.find("://") != std::string::npos) {
    return InvalidArgument(
        "the output must be a local folder; pack there, and then copy the folder to a server");
  }
  for (const std::string& root : options.source.roots) RETURN_IF_ERROR(CheckApart(root, folder));
  RETURN_IF_ERROR(MakeFolders(folder));
  Descriptor lock = Descriptor::Open(folder, O_RDONLY | O_DIRECTORY);
  if (!lock) return SystemError(errno, "open", folder);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return IoError("another pack is writing to %s; wait for it, or choose another folder", Printable(folder));
  }
  if (!options.overwrite &&
      (Exists(JoinPath(folder, kManifestName)) || Exists(JoinPath(folder, kSplitsName)))) {
    return RefuseToOverwrite(folder, "a dataset");
  }
  std::error_code ignored;
  fs::remove_all(JoinPath(folder, kWorkName), ignored);
  return std::unique_ptr<Destination>(new Destination(options, std::move(lock)));
}

Destination::Destination(const PackOptions& options, Descriptor lock)
    : folder_(options.output),
      work_(JoinPath(folder_, kWorkName)),
      overwrite_(options.overwrite),
      lock_(std::move(lock)) {}

Destination::~Destination() {
  std::error_code ignored;
  fs::remove_all(work_, ignored);
}

absl::StatusOr<std::string> Destination::Stage(const std::string& split) {
  ASSIGN_OR_RETURN(const std::vector<std::string> present, DatasetFiles(JoinPath(folder_, split)));
  if (!overwrite_ && !present.empty()) return RefuseToOverwrite(JoinPath(folder_, split), present.front());
  splits_.push_back(split);
  RETURN_IF_ERROR(MakeFolders(JoinPath(work_, split)));
  return JoinPath(work_, split);
}

absl::Status Destination::RemoveOldDatasets() const {
  const std::string splits_path = JoinPath(folder_, kSplitsName);
  std::vector<std::string> old =
      ParseSplits(ReadFile(splits_path, kMiB).value_or("")).value_or(std::vector<std::string>());
  old.insert(old.end(), splits_.begin(), splits_.end());
  old.emplace_back();
  RETURN_IF_ERROR(RemoveFile(splits_path));
  for (const std::string& split : old) {
    const std::string folder = JoinPath(folder_, split), manifest_path = JoinPath(folder, kManifestName);
    if (!Exists(manifest_path)) continue;
    const absl::StatusOr<Manifest> manifest =
        ParseManifest(ReadFile(manifest_path, kMaxManifestBytes).value_or(""));
    RETURN_IF_ERROR(RemoveFile(manifest_path));
    RETURN_IF_ERROR(SyncFolder(folder));
    RETURN_IF_ERROR(RemoveFile(JoinPath(folder, kSkippedName)));
    for (size_t i = 0; manifest.ok() && i < manifest->shards.size(); ++i) {
      const ShardInfo& shard = manifest->shards[i];
      if (shard.name == ShardName(i, shard.compression()))
        RETURN_IF_ERROR(RemoveFile(JoinPath(folder, shard.name)));
      RETURN_IF_ERROR(RemoveFile(JoinPath(folder, IndexName(i))));
    }
    if (!split.empty()) rmdir(folder.c_str());
  }
  return absl::OkStatus();
}

absl::Status Destination::Publish() {
  if (overwrite_) RETURN_IF_ERROR(RemoveOldDatasets());
  for (const std::string& split : splits_) {
    const std::string from = JoinPath(work_, split), to = JoinPath(folder_, split);
    RETURN_IF_ERROR(MakeFolders(to));
    ASSIGN_OR_RETURN(const Listing staged, ListFolder(from));
    for (const std::string& name : staged.files) {
      if (name != kManifestName) RETURN_IF_ERROR(Rename(JoinPath(from, name), JoinPath(to, name)));
    }
    RETURN_IF_ERROR(SyncFolder(to));
    RETURN_IF_ERROR(Rename(JoinPath(from, kManifestName), JoinPath(to, kManifestName)));
    RETURN_IF_ERROR(SyncFolder(to));
  }
  if (splits_.front().empty()) return absl::OkStatus();
  RETURN_IF_ERROR(WriteSyncedFile(JoinPath(work_, kSplitsName), SerializeSplits(splits_)));
  RETURN_IF_ERROR(Rename(JoinPath(work_, kSplitsName), JoinPath(folder_, kSplitsName)));
  return SyncFolder(folder_);
}

}  // namespace shardpack
