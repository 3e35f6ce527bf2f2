#include "packer/job/parts.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "common/base/cores.h"
#include "common/base/launcher.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/job/staged_pack.h"

namespace shardpack {
namespace {

constexpr std::string_view kPrefix = "part-", kOf = "-of-";

constexpr uint64_t kMaxParts = 1'000'000;

std::optional<uint64_t> EnvironmentNumber(const char* name) {
  return ParseInteger<uint32_t>(GetEnv(name).value_or(""));
}

// This task's place in a Slurm array; 0 of 1 outside one.
absl::StatusOr<Part> SlurmArrayPart(OptionSpelling spell) {
  if (!GetEnv("SLURM_ARRAY_TASK_ID")) return Part();
  const auto id = EnvironmentNumber("SLURM_ARRAY_TASK_ID"), least = EnvironmentNumber("SLURM_ARRAY_TASK_MIN"),
             most = EnvironmentNumber("SLURM_ARRAY_TASK_MAX");
  const uint64_t step = EnvironmentNumber("SLURM_ARRAY_TASK_STEP").value_or(1);
  if (id && least && most && step > 0 && *least <= *id && *id <= *most && (*id - *least) % step == 0) {
    const uint64_t count = (*most - *least) / step + 1;
    if (EnvironmentNumber("SLURM_ARRAY_TASK_COUNT").value_or(count) == count)
      return Part{static_cast<uint32_t>((*id - *least) / step), static_cast<uint32_t>(count)};
  }
  return InvalidArgument("the Slurm array is no range with an even step, so %s cannot number it; give %s",
                         spell("part", "auto"), spell("part", "I/N"));
}

// Each task of an array may itself be several ranks.
absl::Status TakePartFromLauncher(PackOptions& options) {
  ASSIGN_OR_RETURN(const Part task, SlurmArrayPart(options.spell));
  ASSIGN_OR_RETURN(const Placement placement, DetectPlacement(GetEnv));
  if (placement.launcher.empty() && !GetEnv("SLURM_ARRAY_TASK_ID"))
    return InvalidArgument("%s found no Slurm array, srun, mpirun or torchrun; use one, or give %s",
                           options.spell("part", "auto"), options.spell("part", "I/N"));
  const uint32_t ranks = placement.world_size;
  if (uint64_t{task.count} * ranks > kMaxParts)
    return InvalidArgument("there can be at most %d parts", kMaxParts);
  options.part = {task.index * ranks + placement.rank, task.count * ranks};
  if (options.threads == 0) options.threads = CoreShare(ReadCoreLimits(), placement.local_size.value_or(1));
  return absl::OkStatus();
}

// Parses I and N with `separator` between them.
std::optional<Part> ParsePart(std::string_view text, std::string_view separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) return std::nullopt;
  const auto index = ParseInteger<uint32_t>(Trim(text.substr(0, at)));
  const auto count = ParseInteger<uint32_t>(Trim(text.substr(at + separator.size())));
  if (!index || !count || *index >= *count || *count > kMaxParts) return std::nullopt;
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

absl::StatusOr<PartSet> FindCompleteSet(const Workspace& workspace, OptionSpelling spell) {
  const std::string shown = Printable(workspace.root());
  std::map<uint32_t, PartSet> by_count;
  ASSIGN_OR_RETURN(const std::vector<std::string> stages, workspace.Stages());
  for (const std::string& stage : stages) {
    const std::optional<Part> part =
        IsPartStage(stage) ? ParsePart(stage.substr(kPrefix.size()), kOf) : std::nullopt;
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
      "%s lacks %d of its %s, which did not run or did not finish: %s; pack each with %s, and merge again",
      shown, count - set.size(), Quantity(count, "part"), MissingParts(set, count),
      spell("part", "I/" + std::to_string(count)));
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
          "them; pack the wrong one again",
          i, shown);
    }
    RETURN_IF_ERROR(
        Annotate(CheckStagedPack(workspace, part), "", absl::StrFormat("; pack part %d again", i)));
  }
  return absl::OkStatus();
}

absl::StatusOr<PackSummary> MergeParts(Workspace& workspace, OptionSpelling spell) {
  if (workspace.completed_job()) return SummarizeOutput(workspace);
  ASSIGN_OR_RETURN(PartSet set, FindCompleteSet(workspace, spell));
  std::vector<StagedPack> parts;
  std::vector<std::string> stages;
  for (auto& [index, part] : set) {
    stages.push_back(part.stage);
    parts.push_back(std::move(part));
  }
  RETURN_IF_ERROR(CheckParts(workspace, parts));
  RETURN_IF_ERROR(workspace.RemoveStagesExcept(stages));
  return PublishParts(workspace, parts, 0);
}

}  // namespace

absl::Status ResolvePart(PackOptions& options) {
  if (!options.part_text) return absl::OkStatus();
  if (AsciiLower(*options.part_text) == "auto") return TakePartFromLauncher(options);
  options.part = ParsePart(*options.part_text, "/");
  if (options.part) return absl::OkStatus();
  return InvalidArgument("%s: '%s' is neither auto nor I/N, with I from 0 to N - 1 and N at most %d",
                         options.spell("part"), Printable(*options.part_text), kMaxParts);
}

std::string PartStage(Part part) { return absl::StrFormat("%s%d%s%d", kPrefix, part.index, kOf, part.count); }

bool IsPartStage(std::string_view stage) { return stage.starts_with(kPrefix); }

std::pair<uint64_t, uint64_t> OrderRange(Part part) {
  const auto start = [&](uint64_t index) { return (static_cast<__uint128_t>(index) << 64) / part.count; };
  return {start(part.index), start(uint64_t{part.index} + 1) - 1};
}

absl::StatusOr<PackSummary> Merge(const std::string& output, const Log& log, OptionSpelling spell) {
  if (!Exists(output)) return SystemError(ENOENT, "open", output);
  ASSIGN_OR_RETURN(const std::unique_ptr<Workspace> workspace,
                   Workspace::Open(output, log, spell.Switches()));
  absl::StatusOr<PackSummary> summary = MergeParts(*workspace, spell);
  RETURN_IF_ERROR(workspace->Explain(summary.status()));
  return summary;
}

}  // namespace shardpack
