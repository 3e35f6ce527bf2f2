#include "tools/cli/command.h"
#include "tools/cli/pack_arguments.h"
#include "tools/cli/pack_summary.h"
#include "tools/cli/progress_bar.h"

namespace shardpack::cli {
namespace {

absl::Status Build(PackOptions options, const std::optional<std::string>& part) {
  if (options.input.roots.size() < 2)
    return InvalidArgument("give a source and an output: shardpack build SRC... OUT");
  options.output = options.input.roots.back();
  options.input.roots.pop_back();
  RETURN_IF_ERROR(TakePart(part, options));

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
  Command command{"build",
                  "Shuffle an image folder into indexed WebDataset shards",
                  "A pack that was interrupted resumes when the same command is run again.\n\n"
                  "Example: shardpack build /imagenet out/ --shard-size 1GB",
                  {{"PATH", "", "SRC... OUT: what to pack, and last the folder to write the dataset to",
                    Texts(options->input.roots), true}},
                  [options, part] { return Build(*options, *part); }};
  DeclareBuildOptions(command, *options, *part);
  return command;
}

}  // namespace shardpack::cli
