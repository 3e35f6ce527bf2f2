#include "packer/job/pack_checks.h"

#include <sys/statvfs.h>

#include <algorithm>

#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/input/local/listing.h"
#include "packer/input/packed/packed_input.h"
#include "packer/output/workspace.h"

namespace shardpack {
namespace {

// The size of a pack is estimated from a few samples, and may be off by about this much.
constexpr double kEstimateError = 0.1;

// Looks only into the first few folders at each level, since the answer is needed just for a warning.
bool HoldsImages(const std::string& folder, int depth) {
  constexpr size_t kFoldersExamined = 4;
  const absl::StatusOr<Listing> listing = ListFolder(folder);
  if (!listing.ok()) return false;
  if (std::any_of(listing->files.begin(), listing->files.end(), HasImageExtension)) return true;
  for (size_t i = 0; depth > 0 && i < std::min(listing->folders.size(), kFoldersExamined); ++i) {
    if (HoldsImages(JoinPath(folder, listing->folders[i]), depth - 1)) return true;
  }
  return false;
}

// webdataset and img2dataset count a shard's samples. Release 1.0 took a bare number, so it is no error.
void WarnOfBareShardSize(const PackOptions& options) {
  constexpr uint64_t kLeastLikelyBytes = 1'000'000;
  for (const auto& [name, text] : options.given) {
    if (name != "shard_size" || !IsDigits(Trim(text)) || options.shard_bytes >= kLeastLikelyBytes) continue;
    options.log(absl::StrFormat(
        "warning: %s counts bytes, not samples or megabytes, so the shards will be tiny; give a unit, as in "
        "%s",
        options.spell(name, std::to_string(options.shard_bytes)), options.spell(name, "1000MB")));
  }
}

}  // namespace

absl::Status CheckUsage(const PackOptions& options) {
  WarnOfBareShardSize(options);
  if (options.append && options.overwrite)
    return InvalidArgument("%s and %s exclude each other; give one", options.spell.Switch("append"),
                           options.spell.Switch("overwrite"));
  if (options.existing != Existing::kCompare && !options.append)
    return InvalidArgument("%s needs %s", options.spell("existing"), options.spell.Switch("append"));
  // The input is checked before the output is made, so that a mistyped path leaves no folder behind.
  RETURN_IF_ERROR(CheckInput(options.input, options.spell));
  for (const std::string& root : options.input.roots) {
    RETURN_IF_ERROR(CheckOutsideSource(root, options.output));
    RETURN_IF_ERROR(CheckOutsideSource(root, options.scratch));
    if (options.overwrite && HoldsDataset(root) && HoldsDataset(options.output) &&
        !CheckOutsideSource(options.output, root).ok())
      return InvalidArgument("overwriting %s would delete the source %s; choose another output",
                             Printable(options.output), Printable(root));
  }
  return absl::OkStatus();
}

absl::Status CheckOutputIsNoSource(const PackOptions& options) {
  if (!HoldsImages(options.output, 2)) return absl::OkStatus();
  if (const std::vector<std::string>& roots = options.input.roots;
      !roots.empty() && HoldsDataset(roots.back())) {
    return InvalidArgument(
        "the source %s is a dataset, and the output %s holds images; the source comes first, and the output "
        "last",
        Printable(roots.back()), Printable(options.output));
  }
  options.log(absl::StrFormat(
      "warning: the output %s holds images, which are not packed; if it is a source, give an output after it",
      Printable(options.output)));
  return absl::OkStatus();
}

absl::Status CheckSpace(const std::string& folder, std::span<const SplitPacker> packers, uint64_t first_order,
                        const PackOptions& options) {
  struct statvfs disk {};
  // Some mounts report no size at all.
  if (statvfs(folder.c_str(), &disk) != 0 || disk.f_blocks == 0) return absl::OkStatus();
  const double free = static_cast<double>(disk.f_bavail) * disk.f_frsize;
  double needed = 0;
  for (const SplitPacker& packer : packers)
    needed += packer.EstimateBytesLeft(FindOrder(*packer.task().split, first_order, false));
  const std::string facts = absl::StrFormat("the pack needs about %s, and the disk of %s has %s free",
                                            FormatSize(needed), Printable(folder), FormatSize(free));
  if (needed * (1 - kEstimateError) > free) {
    return IoError("%s%s; free some space, use another disk, or add %s to try anyway", facts,
                   options.overwrite ? " (the old dataset stays until the new one is complete)" : "",
                   options.spell.Switch("skip_space_check"));
  }
  if (needed * (1 + kEstimateError) > free) options.log("warning: " + facts);
  return absl::OkStatus();
}

}  // namespace shardpack
