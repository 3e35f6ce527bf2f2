// Every change that the packer makes to the disk.
#pragma once

#include <future>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/descriptor.h"

namespace shardpack {

class OutputFile {
 public:
  static absl::StatusOr<OutputFile> Create(const std::string& path);

  absl::Status Append(std::string_view bytes);
  // Syncs and closes.
  absl::Status Finish();

 private:
  OutputFile(std::string path, Descriptor file) : path_(std::move(path)), file_(std::move(file)) {}

  absl::Status AwaitFlush();

  std::string path_;
  Descriptor file_;
  uint64_t size_ = 0, flushing_ = 0;
  std::future<int>
      flush_;  // Gives errno. It follows `file_`, so that it is waited for before the file closes.
};

absl::Status WriteSyncedFile(const std::string& path, std::string_view bytes);
absl::Status MakeFolders(const std::string& path);
absl::Status SyncFolder(const std::string& path);
absl::Status Rename(const std::string& from, const std::string& to);
// A file that is not there is no failure.
absl::Status RemoveFile(const std::string& path);
absl::Status RemoveTree(const std::string& path);
void RemoveFolderIfEmpty(const std::string& path);

// A broken link exists too.
bool Exists(const std::string& path);
// Sorted, hidden ones too. None if there is no such folder.
absl::StatusOr<std::vector<std::string>> NamesIn(const std::string& folder);

}  // namespace shardpack
