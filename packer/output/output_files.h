// The file operations through which the packer changes its output.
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
  // A background sync, which gives errno. It is declared after `file_`, so it ends before the file closes.
  std::future<int> flush_;
};

absl::Status WriteSyncedFile(const std::string& path, std::string_view bytes);
absl::Status MakeFolders(const std::string& path);
absl::Status SyncFolder(const std::string& path);
absl::Status Rename(const std::string& from, const std::string& to);
// A file that is not there is no failure.
absl::Status RemoveFile(const std::string& path);
absl::Status RemoveTree(const std::string& path);
void RemoveFolderIfEmpty(const std::string& path);

// A broken link counts as existing.
bool Exists(const std::string& path);
// The sorted names in a folder, hidden ones included. A missing folder has none.
absl::StatusOr<std::vector<std::string>> NamesIn(const std::string& folder);

}  // namespace shardpack
