// The commands `annotate`, `relabel`, `remove` and `split`.
#include "packer/job/edit/edit.h"
#include "tools/cli/command.h"

namespace shardpack::cli {
namespace {

// Makes a command that calls `change` with the dataset and with its own `Settings`, and prints the result.
template <typename Settings>
struct EditCommand {
  template <typename Change>
  EditCommand(std::string name, std::string summary, std::string footer, Change change)
      : command{std::move(name), std::move(summary), std::move(footer)} {
    command.Add({"DATASET", "", "The local folder of a dataset or of its splits", Text(edit->location)});
    command.run = [edit = edit, settings = settings, change]() -> absl::Status {
      ASSIGN_OR_RETURN(const std::string result, change(*edit, *settings));
      Write(result);
      return absl::OkStatus();
    };
  }

  void ReadsNames() {
    command.Add(
        {"--ids", "", "The samples are named by their ids, like 17 or train/17", Switch(edit->by_ids)});
    command.Add(EncodingOption("--encoding", edit->encoding));
  }

  const std::shared_ptr<EditOptions> edit = std::make_shared<EditOptions>();
  const std::shared_ptr<Settings> settings = std::make_shared<Settings>();
  Command command;
};

struct RemoveSettings {
  std::string list;
  bool skip_missing = false;
};

}  // namespace

Command AnnotateCommand() {
  EditCommand<AnnotateOptions> made(
      "annotate", "Add or update columns from a table, without rewriting any shard",
      "Rows are joined by name, never by position. Samples without a row keep their values.\n\n"
      "Example: shardpack annotate out/ scores.csv --on path",
      AnnotateFromTables);
  AnnotateOptions& options = *made.settings;
  made.command.Add({"TABLE", "", "CSV, TSV, JSON Lines or Parquet, with a header; one file or several",
                    Texts(options.tables), true});
  made.command.Add({"--on", "NAME", "The table's column of paths or keys, or one that the dataset has too",
                    Text(options.on)});
  made.command.Add(
      {"--columns", "A,B,...", "Take only these columns (default: all)", Names(options.columns), true});
  made.command.Add(
      {"--overwrite", "", "Forget the columns' old values and types first", Switch(options.overwrite)});
  made.ReadsNames();
  return made.command;
}

Command RelabelCommand() {
  EditCommand<LabelOptions> made(
      "relabel", "Change some samples' labels, rewriting only their shards",
      "A label is a class's name or its number. A new name takes the next label.\n\n"
      "Example: shardpack relabel out/ corrections.csv",
      Relabel);
  LabelOptions& options = *made.settings;
  made.command.Add(
      {"TABLE", "", "Paths and their new labels, as for 'build --labels'", Texts(options.files)});
  made.command.Add({"--path-column", "NAME|N", "The table's column of paths", Text(options.path_column)});
  made.command.Add({"--label-column", "NAME|N", "The table's column of labels", Text(options.label_column)});
  made.ReadsNames();
  return made.command;
}

Command RemoveCommand() {
  EditCommand<RemoveSettings> made(
      "remove", "Take samples out for good, rewriting only their shards",
      "Their bytes are erased from the dataset, and no other sample's id changes.\n\n"
      "Example: shardpack remove out/ takedown.txt",
      [](const EditOptions& edit, const RemoveSettings& settings) {
        return RemoveSamples(edit, settings.list, settings.skip_missing);
      });
  made.command.Add({"LIST", "", "A file with a path or a key on each line", Text(made.settings->list)});
  made.command.Add(
      {"--skip-missing", "", "Go on if some names fit no sample", Switch(made.settings->skip_missing)});
  made.ReadsNames();
  return made.command;
}

Command SplitCommand() {
  EditCommand<SplitOptions> made("split", "Set samples aside for validation, in a column 'split'",
                                 "Read one side with --where split=train, or where=[\"split=train\"] in "
                                 "Python. After an append, run it\n"
                                 "again: it gives the new samples their sides, and moves no old one.\n\n"
                                 "Example: shardpack split out/ --val 0.1",
                                 SplitDataset);
  SplitOptions& options = *made.settings;
  made.command.Add(
      {"--val", "SHARE", "Of the samples, like 0.1 (required)", Parsed(options.val, ParseAmount)});
  made.command.Add({"--group", "COLUMN",
                    "Keep samples with one value together (default: split each class alike)",
                    Text(options.group)});
  made.command.Add({"--seed", "N", "Of the choice (default 0)", Seed(options.seed)});
  made.command.Add({"--overwrite", "", "Forget the sides that samples have", Switch(options.overwrite)});
  return made.command;
}

}  // namespace shardpack::cli
