#include "common/dataset/near_misses.h"

#include <filesystem>

#include "absl/strings/str_join.h"
#include "common/base/descriptor.h"
#include "common/base/file_names.h"
#include "common/base/units.h"
#include "common/format/manifest.h"
#include "common/storage/http/url.h"
#include "common/storage/storage.h"

namespace shardpack {
namespace {

bool IsTarName(std::string_view name) {
  return IsOneOf(ExtensionOf(name), {"tar", "tgz"}) || ExtensionOf(StemOf(name)) == "tar";
}

// Our own shards have indexes beside them. Without their manifest, they may be an unfinished copy.
bool HoldsForeignTars(const std::string& folder) {
  bool has_tars = false;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename() == IndexName(0)) return false;
    has_tars |= IsTarName(entry->path().filename().native());
  }
  return has_tars;
}

std::string RemedyForTars(const std::string& tars) {
  return absl::StrFormat(
      "tars need an index; run 'shardpack index %s -o OUT' to use uncompressed WebDataset tars as they are, "
      "or 'shardpack build %s OUT' to pack a shuffled copy, and then open OUT",
      tars, tars);
}

}  // namespace

std::optional<std::string> ExplainNearMiss(const std::string& location) {
  if (!SchemeOf(location).empty())
    return IsTarName(location) ? std::optional(RemedyForTars("DOWNLOADED_TARS")) : std::nullopt;
  const std::string parent = SplitLocation(WithoutEndSlashes(location)).folder;
  std::error_code ignored;
  const std::filesystem::file_status kind = std::filesystem::status(location, ignored);
  if (!is_directory(kind) && std::filesystem::exists(JoinPath(parent, kManifestName), ignored)) {
    if (exists(kind)) return "it is only one file; open its folder, " + Printable(parent);
    return Printable(parent) + " has no splits; open that itself";
  }
  if (!exists(kind)) {
    const auto splits = ParseSplits(ReadFile(JoinPath(parent, kSplitsName), kMiB).value_or(""));
    if (splits.ok()) {
      return absl::StrFormat("%s holds only the splits %s; open one of them", Printable(parent),
                             Printable(absl::StrJoin(*splits, ", ")));
    }
  }
  const bool may_name_files = is_regular_file(kind) || location.find_first_of("{*") != std::string::npos;
  if ((may_name_files && IsTarName(location)) || HoldsForeignTars(location))
    return RemedyForTars(Printable(ShellWord(location)));
  return std::nullopt;
}

}  // namespace shardpack
