#include "tools/cli/pack_arguments.h"

#include "common/base/cores.h"
#include "common/base/launcher.h"
#include "tools/cli/source_arguments.h"

namespace shardpack::cli {
namespace {

constexpr uint64_t kMaxParts = 1'000'000;

std::optional<uint64_t> EnvironmentNumber(const char* name) {
  return ParseInteger<uint32_t>(GetEnv(name).value_or(""));
}

// This task's place in a Slurm array; 0 of 1 outside one.
absl::StatusOr<Part> SlurmArrayPart() {
  if (!GetEnv("SLURM_ARRAY_TASK_ID")) return Part();
  const auto id = EnvironmentNumber("SLURM_ARRAY_TASK_ID"), least = EnvironmentNumber("SLURM_ARRAY_TASK_MIN"),
             most = EnvironmentNumber("SLURM_ARRAY_TASK_MAX");
  const uint64_t step = EnvironmentNumber("SLURM_ARRAY_TASK_STEP").value_or(1);
  if (id && least && most && step > 0 && *least <= *id && *id <= *most && (*id - *least) % step == 0) {
    const uint64_t count = (*most - *least) / step + 1;
    if (EnvironmentNumber("SLURM_ARRAY_TASK_COUNT").value_or(count) == count)
      return Part{static_cast<uint32_t>((*id - *least) / step), static_cast<uint32_t>(count)};
  }
  return InvalidArgument(
      "the Slurm array is no range with an even step, so --part auto cannot number it; give --part I/N");
}

// Each task of an array may itself be several ranks.
absl::Status TakePartFromLauncher(PackOptions& options) {
  ASSIGN_OR_RETURN(const Part task, SlurmArrayPart());
  ASSIGN_OR_RETURN(const Placement placement, DetectPlacement(GetEnv));
  if (placement.launcher.empty() && !GetEnv("SLURM_ARRAY_TASK_ID"))
    return InvalidArgument(
        "--part auto found no Slurm array, srun, mpirun or torchrun; use one, or give --part I/N");
  const uint32_t ranks = placement.world_size;
  if (uint64_t{task.count} * ranks > kMaxParts)
    return InvalidArgument("there can be at most %d parts", kMaxParts);
  options.part = {task.index * ranks + placement.rank, task.count * ranks};
  if (options.threads == 0) options.threads = CoreShare(ReadCoreLimits(), placement.local_size.value_or(1));
  return absl::OkStatus();
}

absl::StatusOr<Part> ParsePart(std::string_view text) {
  const size_t slash = text.find('/');
  const auto index = ParseInteger<uint32_t>(Trim(text.substr(0, slash)));
  const auto count =
      ParseInteger<uint32_t>(slash == std::string_view::npos ? "" : Trim(text.substr(slash + 1)));
  if (index && count && *index < *count && *count <= kMaxParts) return Part{*index, *count};
  return InvalidArgument("--part: '%s' is neither auto nor I/N, with I from 0 to N - 1 and N at most %d",
                         Printable(text), kMaxParts);
}

}  // namespace

void DeclareBuildOptions(Command& command, PackOptions& options, std::optional<std::string>& part) {
  command.arguments.insert(
      command.arguments.end(),
      {{"--shard-size", "SIZE", "The most bytes in a shard, like 500M or 1.5GiB (default 1GB)",
        Parsed(options.shard_bytes, ParseSize)},
       {"--seed", "N", "Of the shuffle (default 0)", Seed(options.seed)},
       {"--compress", "zstd|none", "none writes plain tar (default: zstd, or as the dataset appended to)",
        Choice<Compression>(options.compression,
                            {{"zstd", Compression::kZstd}, {"none", Compression::kNone}})},
       {"--strict", "", "Fail on a damaged image instead of leaving it out", Switch(options.strict)},
       {"--overwrite", "", "Replace a dataset in OUT, once the new one is complete",
        Switch(options.overwrite)},
       {"--append", "", "Add shards to the dataset in OUT; its ids and labels stay", Switch(options.append)},
       {"--existing", "skip|add", "What --append does with paths that OUT has (default: go by their content)",
        Choice<Existing>(options.existing, {{"skip", Existing::kSkip}, {"add", Existing::kAdd}})},
       {"--part", "I/N|auto", "Pack part I (from 0) of N, for 'merge'; auto asks Slurm or mpirun",
        Text(part)},
       {"--scratch", "DIR", "Where archives are spilled for the shuffle (default: under OUT)",
        Text(options.scratch)},
       {"--skip-space-check", "", "Pack even if the disk seems too small",
        Switch(options.check_space, false)},
       {"--threads", "N", "That check and compress (default: all cores)",
        Integer(options.threads, 0, 4096)}});
  DeclareSourceOptions(command, options.input);
}

void DeclareIndexOptions(Command& command, AdoptOptions& options) {
  command.arguments.insert(
      command.arguments.end(),
      {{"--classes", "FILE|DATASET", "The class names, one on each line, from label 0",
        Text(options.classes)},
       {"--check", "full|header",
        "header skips the walk through each JPEG that records its seek points (default full)",
        Choice<Check>(options.check, {{"full", Check::kFull}, {"header", Check::kHeader}})},
       {"--overwrite", "", "Replace the indexes and manifest of other tars in DIR",
        Switch(options.overwrite)},
       {"--threads", "N", "Tars that are read at once (default: one for each core)",
        Integer(options.threads, 0, 4096)}});
}

absl::Status TakePart(const std::optional<std::string>& part, PackOptions& options) {
  if (!part) return absl::OkStatus();
  if (AsciiLower(*part) == "auto") return TakePartFromLauncher(options);
  ASSIGN_OR_RETURN(options.part, ParsePart(*part));
  return absl::OkStatus();
}

}  // namespace shardpack::cli
