#include "packer/source/listing.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "common/base/text.h"

namespace shardpack {
namespace {

using FolderId = std::pair<dev_t, ino_t>;

absl::Status Walk(const std::string& root, const std::string& folder, std::vector<FolderId>& ancestors,
                  const Log& log, const std::function<void(const std::string&, const Listing&)>& visit) {
  const std::string path = JoinPath(root, folder);
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return SystemError(errno, "open", path);
  const FolderId id{facts.st_dev, facts.st_ino};
  if (std::find(ancestors.begin(), ancestors.end(), id) != ancestors.end()) {
    log(absl::StrFormat("not following %s, which links back to a folder that it lies in", Printable(path)));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Listing listing, ListFolder(path));
  visit(folder, listing);
  ancestors.push_back(id);
  for (const std::string& name : listing.folders)
    RETURN_IF_ERROR(Walk(root, JoinPath(folder, name), ancestors, log, visit));
  ancestors.pop_back();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Listing> ListFolder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) return SystemError(errno, "list", path);
  Listing listing;
  for (errno = 0; const dirent* entry = readdir(folder.get()); errno = 0) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    if (name.starts_with('.') || name == "__MACOSX") {
      ++listing.hidden;
      continue;
    }
    // Most file systems give the type with the name, which saves a round trip for each file.
    struct stat facts {};
    const bool must_ask = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
    const bool is_folder =
        must_ask ? fstatat(dirfd(folder.get()), entry->d_name, &facts, 0) == 0 && S_ISDIR(facts.st_mode)
                 : entry->d_type == DT_DIR;
    (is_folder ? listing.folders : listing.files).emplace_back(name);
  }
  if (errno != 0) return SystemError(errno, "list", path);
  std::sort(listing.folders.begin(), listing.folders.end(), CodePointLess);
  std::sort(listing.files.begin(), listing.files.end(), CodePointLess);
  return listing;
}

absl::Status WalkFolder(const std::string& root, const std::string& folder, const Log& log,
                        const std::function<void(const std::string&, const Listing&)>& visit) {
  std::vector<FolderId> ancestors;
  for (size_t end = 0; end < folder.size(); end = std::min(folder.find('/', end + 1), folder.size())) {
    struct stat facts {};
    if (stat(JoinPath(root, folder.substr(0, end)).c_str(), &facts) == 0)
      ancestors.emplace_back(facts.st_dev, facts.st_ino);
  }
  return Walk(root, folder, ancestors, log, visit);
}

bool HasImageExtension(std::string_view name) {
  // The last five cannot be decoded. Trying them gets them reported rather than passed over.
  static constexpr std::string_view kExtensions[] = {
      ".jpg", ".jpeg", ".jpe",  ".jfif", ".png",  ".ppm",  ".pgm",  ".pbm", ".pnm", ".bmp",
      ".tif", ".tiff", ".webp", ".gif",  ".heic", ".heif", ".avif", ".jxl", ".jp2"};
  const std::string extension = AsciiLower(name.substr(std::min(name.rfind('.'), name.size())));
  return std::find(std::begin(kExtensions), std::end(kExtensions), extension) != std::end(kExtensions);
}

}  // namespace shardpack
