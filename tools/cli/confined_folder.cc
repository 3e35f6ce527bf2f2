#include "tools/cli/confined_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/base/text.h"
#include "packer/output/output_files.h"

namespace shardpack::cli {
namespace {

bool Holds(const Descriptor& folder, const char* name, std::string_view bytes) {
  const Descriptor file(openat(folder.get(), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  std::string present(bytes.size() + 1, '\0');
  return file && file.ReadAt(0, present.data(), present.size()) == std::ssize(bytes) &&
         present.starts_with(bytes);
}

}  // namespace

absl::StatusOr<ConfinedFolder> ConfinedFolder::Open(const std::string& path) {
  RETURN_IF_ERROR(MakeFolders(path));
  Descriptor root = Descriptor::Open(path, O_RDONLY | O_DIRECTORY);
  if (!root) return SystemError(errno, "open", path);
  return ConfinedFolder(path, std::move(root));
}

absl::Status ConfinedFolder::Write(std::string_view relative_path, std::string_view bytes,
                                   bool overwrite) const {
  const std::filesystem::path path = std::filesystem::path(relative_path).lexically_normal();
  if (path.is_absolute() || !path.has_filename() || *path.begin() == ".." || path == "." ||
      relative_path.find('\0') != std::string_view::npos) {
    return Mismatch("its path leads outside the folder");
  }
  const auto failure = [&](int error_number) {
    if (error_number == ELOOP || error_number == ENOTDIR)
      return Mismatch("a link or a file is in the way of its folder");
    if (error_number == EISDIR) return Mismatch("a folder is in its place");
    if (error_number == ENAMETOOLONG) return Mismatch("its name is too long for this disk");
    return SystemError(error_number, "write", JoinPath(path_, relative_path));
  };

  Descriptor below;
  const Descriptor* folder = &root_;
  for (const std::filesystem::path& part : path.parent_path()) {
    if (mkdirat(folder->get(), part.c_str(), 0777) != 0 && errno != EEXIST) return failure(errno);
    Descriptor next(openat(folder->get(), part.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!next) return failure(errno);
    below = std::move(next);
    folder = &below;
  }

  const std::string name = path.filename();
  if (struct stat present{}; fstatat(folder->get(), name.c_str(), &present, AT_SYMLINK_NOFOLLOW) == 0) {
    if (Holds(*folder, name.c_str(), bytes)) return absl::OkStatus();
    if (!overwrite) return Mismatch("another file of that name is there (--overwrite replaces it)");
  }
  const std::string partial = absl::StrFormat(".shardpack-%d.part", getpid());
  unlinkat(folder->get(), partial.c_str(), 0);
  Descriptor file(openat(folder->get(), partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file && file.WriteAt(0, bytes) && file.Close() &&
      renameat(folder->get(), partial.c_str(), folder->get(), name.c_str()) == 0) {
    return absl::OkStatus();
  }
  const int error_number = errno;
  unlinkat(folder->get(), partial.c_str(), 0);
  return failure(error_number);
}

}  // namespace shardpack::cli
