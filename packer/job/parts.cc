#include "packer/job/parts.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/job/checkpoints.h"
#include "packer/job/staged_pack.h"

namespace shardpack {
namespace {

constexpr std::string_view kPrefix = "part-", kOf = "-of-";

std::optional<Part> PartOfStage(std::string_view stage) {
  const size_t of = stage.find(kOf);
  if (!stage.starts_with(kPrefix) || of == std::string_view::npos) return std::nullopt;
  const auto index = ParseInteger<uint32_t>(stage.substr(kPrefix.size(), of - kPrefix.size()));
  const auto count = ParseInteger<uint32_t>(stage.substr(of + kOf.size()));
  if (!index || !count || *index >= *count) return std::nullopt;
  return Part{*index, *count};
}

// The finished parts of packs with one number of parts, by index.
using PartSet = std::map<uint32_t, StagedPack>;

// As sbatch --array takes them: "0,3-5".
std::string MissingParts(const PartSet& parts, uint32_t count) {
  std::vector<std::string> ranges;
  uint32_t next = 0;
  const auto add_until = [&](uint32_t end) {
    if (end > next)
      ranges.push_back(end == next + 1 ? std::to_string(next) : absl::StrFormat("%d-%d", next, end - 1));
    next = end + 1;
  };
  for (const auto& [index, part] : parts) add_until(index);
  add_until(count);
  return absl::StrJoin(ranges, ",");
}

absl::StatusOr<PartSet> FindCompleteSet(const Workspace& workspace) {
  const std::string shown = Printable(workspace.root());
  std::map<uint32_t, PartSet> by_count;
  ASSIGN_OR_RETURN(const std::vector<std::string> stages, workspace.Stages());
  for (const std::string& stage : stages) {
    const std::optional<Part> part = PartOfStage(stage);
    if (!part) continue;
    PartSet& set = by_count[part->count];
    absl::StatusOr<StagedPack> pack = LoadStagedPack(workspace, stage);
    if (IoError.Matches(pack.status())) return pack.status();
    if (pack.ok()) set[part->index] = *std::move(pack);
  }
  if (by_count.empty()) {
    return NotFound(
        "%s holds no parts: they have been merged already, or 'shardpack build --part' has not run", shown);
  }
  std::vector<uint32_t> counts, complete;
  for (const auto& [count, set] : by_count) {
    counts.push_back(count);
    if (set.size() == count) complete.push_back(count);
  }
  if (complete.size() == 1) return std::move(by_count[complete.front()]);
  if (counts.size() > 1) {
    return Mismatch("%s holds parts of packs in %s parts; %s", shown, absl::StrJoin(counts, " and in "),
                    complete.empty()
                        ? "pack all the parts of one of them"
                        : "remove the unwanted ones from " + Printable(workspace.StagePath("part-*")));
  }
  const auto& [count, set] = *by_count.begin();
  return NotFound(
      "%s lacks %d of its %s, which did not run or did not finish: %s; pack each with --part I/%d, and merge "
      "again",
      shown, count - set.size(), Quantity(count, "part"), MissingParts(set, count), count);
}

absl::Status CheckParts(const Workspace& workspace, const std::vector<StagedPack>& parts) {
  const std::string shown = Printable(workspace.root());
  const StagedPack& first = parts.front();
  for (size_t i = 0; i < parts.size(); ++i) {
    const StagedPack& part = parts[i];
    if (part.options != first.options) {
      return Mismatch(
          "parts 0 and %d of %s were packed with different options (%s, against %s); pack the wrong one "
          "again",
          i, shown, first.options, part.options);
    }
    if (part.input_hash != first.input_hash) {
      return Mismatch(
          "parts 0 and %d of %s were packed from different sources, or with different labels or options for "
          "them; pack "
          "the wrong one again",
          i, shown);
    }
    for (const StagedSplit& split : part.splits) {
      const std::string folder = JoinPath(workspace.StagePath(part.stage), StagedFolder(split.name));
      for (size_t shard = 0; shard < split.manifest.shards.size(); ++shard) {
        RETURN_IF_ERROR(
            Annotate(CheckStagedShard(folder, shard, split.manifest.shards[shard], Depth::kIndexAndSize), "",
                     absl::StrFormat("; pack part %d again", i)));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string PartStage(Part part) { return absl::StrFormat("%s%d%s%d", kPrefix, part.index, kOf, part.count); }

std::pair<uint64_t, uint64_t> OrderRange(Part part) {
  const auto start = [&](uint64_t index) { return (static_cast<__uint128_t>(index) << 64) / part.count; };
  return {start(part.index), start(uint64_t{part.index} + 1) - 1};
}

absl::StatusOr<PackSummary> Merge(const std::string& output, const Log& log) {
  if (!Exists(output)) return SystemError(ENOENT, "open", output);
  ASSIGN_OR_RETURN(const std::unique_ptr<Workspace> workspace, Workspace::Open(output, log));
  if (workspace->completed_job()) return SummarizeOutput(*workspace);
  ASSIGN_OR_RETURN(PartSet set, FindCompleteSet(*workspace));
  std::vector<StagedPack> parts;
  std::vector<std::string> stages;
  for (auto& [index, part] : set) {
    stages.push_back(part.stage);
    parts.push_back(std::move(part));
  }
  RETURN_IF_ERROR(CheckParts(*workspace, parts));
  RETURN_IF_ERROR(workspace->RemoveStagesExcept(stages));
  return PublishParts(*workspace, parts, 0);
}

}  // namespace shardpack
