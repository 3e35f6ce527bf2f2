
#include "packer/pack.h"
#include "tools/cli/command.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/source_arguments.h"

namespace shardpack::cli {
namespace {

void PrintSummary(const PackSummary& summary, double seconds) {
  uint64_t samples = 0;
  for (const SplitSummary& split : summary.splits) {
    samples += split.samples;
    Print("%s: %s of %s in %s, %s (from %s)\n", Printable(split.folder), Quantity(split.samples, "sample"),
          Quantity(split.classes, "class", "classes"), Quantity(split.shards, "shard"),
          FormatSize(split.packed_bytes), FormatSize(split.source_bytes));
    if (split.damaged == 0) continue;
    Print("  left out %s, listed in %s\n", Quantity(split.damaged, "damaged image"),
          Printable(JoinPath(split.folder, kSkippedName)));
  }
  for (const std::string& note : summary.notes) Print("%s\n", note);
  Print("Packed in %s (%s samples/s)\n", FormatDuration(seconds), FormatCount(samples / seconds));
}

absl::Status Build(PackOptions options) {
  if (options.source.roots.size() < 2)
    return InvalidArgument("give a source and an output: shardpack build SRC... OUT");
  options.output = options.source.roots.back();
  options.source.roots.pop_back();
  const double start = Now();
  ProgressBar bar("images");
  options.log = [&](const std::string& line) { bar.Log(line); };
  options.progress = [&](const PackProgress& progress) {
    bar.Update(progress.done, progress.total, progress.bytes);
  };
  ASSIGN_OR_RETURN(const PackSummary summary, Pack(options));
  bar.Erase();
  PrintSummary(summary, Now() - start);
  return absl::OkStatus();
}

}  // namespace

Command BuildCommand() {
  const auto options = std::make_shared<PackOptions>();
  Command command{
      "build",
      "Shuffle an image folder into indexed WebDataset shards",

      "Example: shardpack build /imagenet out/ --shard-size 1GB",
      {{"PATH", "", "SRC... OUT: what to pack, and last the folder to write the dataset to",
        Texts(options->source.roots), true},
       {"--scratch", "DIR", "Where archives are spilled for the shuffle (default: under OUT)",
        Text(options->scratch)},
       {"--shard-size", "SIZE", "The most bytes in a shard, like 500M or 1.5GiB (default 1GB)",
        Parsed(options->shard_bytes, ParseSize)},
       {"--seed", "N", "Of the shuffle (default 0)", Seed(options->seed)},
       {"--compress", "zstd|none", "none writes plain tar (default zstd)",
        Choice<Compression>(options->compression,
                            {{"zstd", Compression::kZstd}, {"none", Compression::kNone}})},

       {"--strict", "", "Fail on a damaged image instead of leaving it out", Switch(options->strict)},
       {"--overwrite", "", "Replace a dataset in OUT, once the new one is complete",
        Switch(options->overwrite)},
       {"--threads", "N", "That check and compress (default: all cores)",
        Integer(options->threads, 0, 4096)}},
      [options] { return Build(*options); }};
  DeclareSourceOptions(command, options->source);
  return command;
}

}  // namespace shardpack::cli
