#include "packer/output_files.h"

#include <fcntl.h>

#include <filesystem>

#include "common/base/units.h"

namespace shardpack {

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path) {
  Descriptor file = Descriptor::Open(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file) return SystemError(errno, "create", path);
  return OutputFile(path, std::move(file));
}

absl::Status OutputFile::Append(std::string_view bytes) {
  if (!file_.WriteAt(size_, bytes)) return SystemError(errno, "write", path_);
  size_ += bytes.size();
  // The disk writes while we pack, so the closing sync has little left to wait for.
  if (size_ - flushing_ >= 16 * kMiB) {
    sync_file_range(file_.get(), flushing_, size_ - flushing_, SYNC_FILE_RANGE_WRITE);
    flushing_ = size_;
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Finish() {
  if (fsync(file_.get()) != 0 || !file_.Close()) return SystemError(errno, "write", path_);
  return absl::OkStatus();
}

absl::Status WriteSyncedFile(const std::string& path, std::string_view bytes) {
  ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  RETURN_IF_ERROR(file.Append(bytes));
  return file.Finish();
}

absl::Status MakeFolders(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? SystemError(error.value(), "make the folder", path) : absl::OkStatus();
}

absl::Status SyncFolder(const std::string& path) {
  const Descriptor folder = Descriptor::Open(path, O_RDONLY | O_DIRECTORY);
  // Some mounts cannot sync a folder, and say so with EINVAL.
  if (!folder || (fsync(folder.get()) != 0 && errno != EINVAL)) return SystemError(errno, "sync", path);
  return absl::OkStatus();
}

absl::Status Rename(const std::string& from, const std::string& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : SystemError(errno, "put in place", to);
}

absl::Status RemoveFile(const std::string& path) {
  return unlink(path.c_str()) == 0 || errno == ENOENT ? absl::OkStatus() : SystemError(errno, "remove", path);
}

}  // namespace shardpack
