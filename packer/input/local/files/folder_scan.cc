#include "packer/input/local/files/folder_scan.h"

#include <fcntl.h>

#include <memory>
#include <mutex>

#include "common/base/descriptor.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "packer/input/local/listing.h"

namespace shardpack {
namespace {

// Folders are listed in parallel, because on a network mount the time goes to round trips.
constexpr int kRequestsAtOnce = 16;

struct Ancestor {
  dev_t device;
  ino_t inode;
  std::shared_ptr<const Ancestor> parent;
};

struct Waiting {
  std::string path;
  std::shared_ptr<const Ancestor> parent;
};

class FolderScan {
 public:
  FolderScan(uint32_t root, Inventory& inventory)
      : number_(root), root_(inventory.roots[root]), inventory_(inventory) {}

  absl::Status Run(const Log& log, const std::stop_token& stop) {
    const std::string top = JoinPath(root_.prefix, root_.start);
    root_.first_file = inventory_.files.size();
    for (next_ = {{top, nullptr}}; !next_.empty();) {
      const std::vector<Waiting> level = std::exchange(next_, {});
      RETURN_IF_ERROR(ParallelFor(level.size(), kRequestsAtOnce, [&](size_t i) {
        // Keep the error for later, since the layout may not need this folder (lost+found, for example).
        if (absl::Status status = Visit(level[i]); !status.ok()) {
          const std::lock_guard lock(mutex_);
          root_.bare_folders[level[i].path] = std::move(status);
        }
        return CheckNotStopped(stop);
      }));
    }
    root_.end_file = inventory_.files.size();
    for (const std::string& path : loops_)
      log(absl::StrFormat("not following %s, which links back to a folder that it lies in", Printable(path)));
    if (const auto bare = root_.bare_folders.find(top);
        bare != root_.bare_folders.end() && !bare->second.ok())
      return bare->second;
    return ParallelFor(cls_files_.size(), kRequestsAtOnce, [&](size_t i) {
      RETURN_IF_ERROR(CheckNotStopped(stop));
      return ReadCls(*cls_files_[i]);
    });
  }

 private:
  absl::Status Visit(const Waiting& folder) {
    const std::string location = root_.Locate(folder.path);
    struct stat facts {};
    if (stat(location.c_str(), &facts) != 0) return SystemError(errno, "open", location);
    for (const Ancestor* above = folder.parent.get(); above != nullptr; above = above->parent.get()) {
      if (above->device != facts.st_dev || above->inode != facts.st_ino) continue;
      const std::lock_guard lock(mutex_);
      loops_.insert(location);
      root_.bare_folders[folder.path];
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const Listing listing, ListFolder(location));
    const auto self = std::make_shared<const Ancestor>(Ancestor{facts.st_dev, facts.st_ino, folder.parent});

    const std::lock_guard lock(mutex_);
    if (listing.files.empty()) root_.bare_folders[folder.path];
    for (const std::string& name : listing.folders) next_.push_back({JoinPath(folder.path, name), self});
    for (const std::string& name : listing.hidden)
      inventory_.ignored[Fate::kHidden].Add(JoinPath(folder.path, name));
    for (const std::string& name : listing.files) {
      File& file = inventory_.Add(number_, JoinPath(folder.path, name));
      if (!file.is_image && ExtensionOf(name) == "cls") cls_files_.push_back(&file);
    }
    return absl::OkStatus();
  }

  absl::Status ReadCls(File& file) const {
    const std::string location = inventory_.Locate(file);
    const Descriptor descriptor = Descriptor::Open(location, O_RDONLY | O_NONBLOCK);
    char text[kMaxClsBytes + 1];
    const int64_t got = descriptor ? descriptor.ReadAt(0, text, sizeof(text)) : -1;
    if (got < 0) return SystemError(errno, "read", location);
    if (got < std::ssize(text)) file.number = ParseCls({text, static_cast<size_t>(got)});
    return absl::OkStatus();
  }

  const uint32_t number_;
  Root& root_;
  Inventory& inventory_;
  std::mutex mutex_;
  std::vector<Waiting> next_;
  std::set<std::string> loops_;
  std::vector<File*> cls_files_;
};

}  // namespace

absl::Status ScanFolder(uint32_t root, Inventory& inventory, const Log& log, const std::stop_token& stop) {
  return FolderScan(root, inventory).Run(log, stop);
}

}  // namespace shardpack
