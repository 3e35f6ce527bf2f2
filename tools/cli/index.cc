#include "tools/cli/command.h"
#include "tools/cli/pack_arguments.h"
#include "tools/cli/pack_summary.h"
#include "tools/cli/progress_bar.h"

namespace shardpack::cli {
namespace {

absl::Status Index(AdoptOptions options) {
  if (options.output.empty())
    return InvalidArgument("give the folder for the indexes and the manifest: -o DIR");
  ProgressBar bar("tars");
  options.log = [&](const std::string& line) { bar.Log(line); };
  options.progress = [&](const PackProgress& progress) {
    bar.Update(progress.done, progress.total, progress.bytes);
  };
  ASSIGN_OR_RETURN(const PackSummary summary, Adopt(options));
  bar.Erase();
  PrintSummary(summary);
  return absl::OkStatus();
}

}  // namespace

Command IndexCommand() {
  const auto options = std::make_shared<AdoptOptions>();
  Command command{"index",
                  "Make a dataset of existing WebDataset tars, or rebuild a lost index or manifest",
                  "The tars are neither changed nor copied, and must stay where they are, seen from DIR.\n\n"
                  "Example: shardpack index 'tars/train-{0000..1023}.tar' -o tars/",
                  {{"TAR", "", "Plain tars or shardpack's shards, in order; brace patterns are expanded",
                    Texts(options->tars), true},
                   {"-o,--output", "DIR", "The folder for the indexes and the manifest (required)",
                    Text(options->output)}},
                  [options] { return Index(*options); }};
  DeclareIndexOptions(command, *options);
  return command;
}

}  // namespace shardpack::cli
