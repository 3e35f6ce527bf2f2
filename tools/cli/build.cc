#include "common/base/cores.h"
#include "packer/pack.h"
#include "reader/setup/launcher.h"
#include "tools/cli/command.h"
#include "tools/cli/pack_summary.h"
#include "tools/cli/progress_bar.h"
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

absl::Status Build(PackOptions options, const std::optional<std::string>& part) {
  if (options.source.roots.size() < 2)
    return InvalidArgument("give a source and an output: shardpack build SRC... OUT");
  options.output = options.source.roots.back();
  options.source.roots.pop_back();
  if (part && AsciiLower(*part) == "auto") {
    RETURN_IF_ERROR(TakePartFromLauncher(options));
  } else if (part) {
    ASSIGN_OR_RETURN(options.part, ParsePart(*part));
  }

  const double start = Now();
  ProgressBar bar("samples");
  uint64_t packed = 0;
  options.log = [&](const std::string& line) { bar.Log(line); };
  options.progress = [&](const PackProgress& progress) {
    ++packed;
    bar.Update(progress.done, progress.total, progress.bytes);
  };
  ASSIGN_OR_RETURN(const PackSummary summary, Pack(options));
  bar.Erase();
  PrintSummary(summary);
  const double seconds = Now() - start;
  Print("Packed in %s (%s samples/s)\n", FormatDuration(seconds), FormatCount(packed / seconds));
  if (const std::optional<Part> done = options.part) {
    Print("That is part %d/%d. When all are packed, run: shardpack merge %s\n", done->index, done->count,
          Printable(options.output));
  }
  return absl::OkStatus();
}

}  // namespace

Command BuildCommand() {
  const auto options = std::make_shared<PackOptions>();
  const auto part = std::make_shared<std::optional<std::string>>();
  Command command{
      "build",
      "Shuffle an image folder into indexed WebDataset shards",
      "A pack that was interrupted resumes when the same command is run again.\n\n"
      "Example: shardpack build /imagenet out/ --shard-size 1GB",
      {{"PATH", "", "SRC... OUT: what to pack, and last the folder to write the dataset to",
        Texts(options->source.roots), true},
       {"--shard-size", "SIZE", "The most bytes in a shard, like 500M or 1.5GiB (default 1GB)",
        Parsed(options->shard_bytes, ParseSize)},
       {"--seed", "N", "Of the shuffle (default 0)", Seed(options->seed)},
       {"--compress", "zstd|none", "none writes plain tar (default: zstd, or as the dataset appended to)",
        Choice<Compression>(options->compression,
                            {{"zstd", Compression::kZstd}, {"none", Compression::kNone}})},
       {"--strict", "", "Fail on a damaged image instead of leaving it out", Switch(options->strict)},
       {"--overwrite", "", "Replace a dataset in OUT, once the new one is complete",
        Switch(options->overwrite)},
       {"--append", "", "Add shards to the dataset in OUT; its ids and labels stay", Switch(options->append)},
       {"--repeated", "skip|add", "What --append does with paths that OUT has (default: go by their content)",
        Choice<Repeated>(options->repeated, {{"skip", Repeated::kSkip}, {"add", Repeated::kAdd}})},
       {"--part", "I/N|auto", "Pack part I (from 0) of N, for 'merge'; auto asks Slurm or mpirun",
        Text(*part)},
       {"--scratch", "DIR", "Where archives are spilled for the shuffle (default: under OUT)",
        Text(options->scratch)},
       {"--no-space-check", "", "Pack even if the disk seems too small", Switch(options->check_space, false)},
       {"--threads", "N", "That check and compress (default: all cores)",
        Integer(options->threads, 0, 4096)}},
      [options, part] { return Build(*options, *part); }};
  DeclareSourceOptions(command, options->source);
  return command;
}

}  // namespace shardpack::cli
