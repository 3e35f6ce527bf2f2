// The commands `build`, `merge` and `index`.
#include "packer/job/option_table.h"
#include "packer/job/parts.h"
#include "tools/cli/command.h"
#include "tools/cli/progress_bar.h"

namespace shardpack::cli {
namespace {

void AddFlags(Command& command, std::vector<Option> table) {
  for (Option& option : table) {
    option.name = OptionSpelling()(option.name);
    command.Add(std::move(option));
  }
}

void PrintSummary(const PackSummary& summary) {
  for (const SplitSummary& split : summary.splits) {
    const bool names_source = split.source_bytes > 0 && split.old_samples == 0;
    Print("%s: %s of %s in %s, %s%s\n", Printable(split.folder), Quantity(split.samples, "sample"),
          Quantity(split.classes, "class", "classes"), Quantity(split.shards, "shard"),
          FormatSize(split.packed_bytes),
          names_source ? " (from " + FormatSize(split.source_bytes) + ")" : "");
    if (split.old_samples > 0) {
      Print("  appended %s to the %s that it had\n", Quantity(split.samples - split.old_samples, "sample"),
            FormatCount(split.old_samples));
    }
    if (split.existing > 0)
      Print("  passed over %s already in the dataset\n", Quantity(split.existing, "sample"));
    if (split.damaged > 0) {
      Print("  left out %s%s\n", Quantity(split.damaged, "damaged image"),
            split.damaged_list.empty() ? "" : ", listed in " + Printable(split.damaged_list));
    }
  }
  for (const std::string& note : summary.notes) Print("%s\n", note);
}

absl::Status Build(PackOptions options) {
  if (options.input.roots.size() < 2)
    return InvalidArgument("give a source and an output: shardpack build SRC... OUT");
  options.output = options.input.roots.back();
  options.input.roots.pop_back();
  RETURN_IF_ERROR(ResolvePart(options));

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
  PrintSummary(options.dry_run ? PackSummary{.notes = summary.notes} : summary);
  if (options.dry_run) return absl::OkStatus();
  const double seconds = Now() - start;
  Print("Packed in %s (%s samples/s)\n", FormatDuration(seconds), FormatCount(packed / seconds));
  if (const std::optional<Part> done = options.part) {
    Print("That is part %d/%d. When all are packed, run: shardpack merge %s\n", done->index, done->count,
          Printable(options.output));
  }
  return absl::OkStatus();
}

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

Command BuildCommand() {
  const auto options = std::make_shared<PackOptions>();
  Command command{
      "build",
      "Shuffle an image folder into indexed WebDataset shards",
      "SRC is a folder of class folders, of train/ and val/, of images alone or of images and masks; a tar\n"
      "or zip of such a folder; WebDataset tars, like 'shard-{000..127}.tar'; Parquet files; a Hub dataset,\n"
      "like hf://datasets/OWNER/NAME; or datasets, to reshuffle them, join them or export a selection. It "
      "is\n"
      "never changed. --dry-run shows how it is understood, and --files describes any other layout.\n\n"
      "A pack that was interrupted resumes when the same command is run again.\n\n"
      "Example: shardpack build /imagenet out/ --shard-size 1GB",
      {{"PATH", "", "SRC... OUT: what to pack, and last the folder to write the dataset to",
        Texts(options->input.roots), true},
       OutputComesLast("build SRC... OUT")},
      [options] { return Build(*options); },
      {"pack", "create", "convert", "write"}};
  AddFlags(command, OptionTable(*options));
  return command;
}

Command MergeCommand() {
  const auto output = std::make_shared<std::string>();
  return {"merge",
          "Publish a dataset that was packed in parts",
          "It renames the parts' shards and copies nothing. If parts are missing, it names them.\n\n"
          "Example: mpirun -n 8 shardpack build /imagenet out/ --part auto && shardpack merge out/",
          {{"OUT", "", "The folder that 'build --part' wrote to", Text(*output)}},
          [output]() -> absl::Status {
            ASSIGN_OR_RETURN(const PackSummary summary, Merge(*output, LogToStderr, {}));
            PrintSummary(summary);
            return absl::OkStatus();
          }};
}

Command IndexCommand() {
  const auto options = std::make_shared<AdoptOptions>();
  Command command{
      "index",
      "Make a dataset of existing WebDataset tars, or rebuild a lost index or manifest",
      "It neither changes nor copies the tars, which must stay where they are, seen from DIR.\n\n"
      "Example: shardpack index 'tars/train-{0000..1023}.tar' -o tars/",
      {{"TAR", "", "Plain tars or shardpack's shards, in order, or their folder; braces are expanded",
        Texts(options->tars), true},
       {"-o,--output", "DIR", "The folder for the indexes and the manifest (required)",
        Text(options->output)}},
      [options] { return Index(*options); }};
  AddFlags(command, OptionTable(*options));
  return command;
}

}  // namespace shardpack::cli
