#include "packer/job/adopt/tar_paths.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "common/base/file_names.h"
#include "common/base/text.h"
#include "packer/input/local/listing.h"
#include "packer/output/output_files.h"
#include "packer/tar/webdataset.h"

namespace shardpack {
namespace {

namespace fs = std::filesystem;

// Empty if `folder` is no folder.
std::vector<std::string> TarsIn(const std::string& folder) {
  std::vector<std::string> names = ListFolder(folder).value_or(Listing()).files;
  std::erase_if(
      names, [](const std::string& name) { return !name.ends_with(".tar") && !name.ends_with(".tar.zst"); });
  std::ranges::sort(names, NaturalLess);
  return names;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FindTars(const std::vector<std::string>& patterns) {
  std::vector<std::string> paths;
  std::set<fs::path> seen;
  const auto add = [&](const std::string& path) {
    struct stat facts {};
    if (stat(path.c_str(), &facts) != 0) return SystemError(errno, "open", path);
    if (!S_ISREG(facts.st_mode))
      return InvalidArgument(
          "%s is neither a tar nor a folder of tars; to pack other files, run:\n  shardpack build %s OUT",
          Printable(path), Printable(ShellWord(path)));
    if (std::error_code ignored; !seen.insert(fs::canonical(path, ignored)).second)
      return InvalidArgument("%s is given twice; name each tar once", Printable(path));
    paths.push_back(path);
    return absl::OkStatus();
  };
  for (const std::string& pattern : patterns) {
    const bool exists = Exists(pattern);
    if (!exists && IsUrlOrPipe(pattern))
      return InvalidArgument(
          "only local tars can be indexed; index a copy, and then upload the output beside the tars");
    const size_t before = paths.size();
    for (const std::string& name : TarsIn(pattern)) RETURN_IF_ERROR(add(JoinPath(pattern, name)));
    if (paths.size() == before) RETURN_IF_ERROR(exists ? add(pattern) : ExpandBraces(pattern, add));
  }
  return paths;
}

absl::StatusOr<std::string> PathFrom(const std::string& folder, const std::string& path) {
  std::error_code error;
  const fs::path tar = fs::absolute(path, error);
  const fs::path parent = fs::canonical(tar.parent_path(), error);
  const fs::path from = error ? fs::path() : fs::weakly_canonical(fs::absolute(folder, error), error);
  if (error) return SystemError(error.value(), "find", path);
  std::string name = (parent / tar.filename()).lexically_relative(from);
  if (!IsUtf8(name))
    return Unsupported("the path %s is not UTF-8, as a manifest needs; rename it", Printable(name));
  return name;
}

}  // namespace shardpack
