// How a subcommand describes itself. Only command_line.cc sees the parser.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "packer/job/option.h"

namespace shardpack::cli {

struct Command {
  std::string name, summary;
  std::string footer;  // Details and examples, after the options in --help.
  // Each is named like "--threads" or "-o,--output", or like "DATASET" if it is positional and so required.
  std::vector<Option> arguments;
  std::function<absl::Status()> run;
  std::vector<std::string> names_elsewhere = {};  // What other tools call it. An error then names this one.

  void Add(Option argument) { arguments.push_back(std::move(argument)); }
};

// Parses, runs and reports. Returns the exit status: 0, 1 for a failure, or 2 for wrong usage.
int RunCommandLine(const std::vector<Command>& commands, int argc, char** argv);

// Refuses -o, which some commands take, for one that is used like `usage` instead. --help leaves it out.
Option OutputComesLast(const std::string& usage);

// A finite number that is 0 or more.
absl::StatusOr<double> ParseAmount(std::string_view text);

// Writes results to stdout. A failed write, as to a full disk, is reported when the command ends.
void Write(std::string_view text);

template <typename... Args>
void Print(const absl::FormatSpec<Args...>& format, const Args&... args) {
  Write(absl::StrFormat(format, args...));
}

Command AnnotateCommand();
Command BenchCommand();
Command BuildCommand();
Command DoctorCommand();
Command ExtractCommand();
Command IndexCommand();
Command LsCommand();
Command MergeCommand();
Command PlanCommand();
Command PreviewCommand();
Command ReadCommand();
Command RelabelCommand();
Command RemoveCommand();
Command SplitCommand();
Command VerifyCommand();

}  // namespace shardpack::cli
