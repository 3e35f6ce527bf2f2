// How a subcommand describes itself. Only command_line.cc sees the parser, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack::cli {

struct Argument {
  std::string name;   // "--threads", "-o,--output", or "DATASET" for a required positional one.
  std::string value;  // "N"; empty for a switch or a positional argument.
  std::string help;
  // Gets each value that is given; a switch gets "".
  std::function<absl::Status(const std::string&)> take;
  bool repeatable = false;
};

struct Command {
  std::string name, summary;
  std::string footer;  // Details and examples, after the options in --help.
  std::vector<Argument> arguments;
  std::function<absl::Status()> run;

  void Add(Argument argument) { arguments.push_back(std::move(argument)); }
};

// Parses, runs and reports. Returns the exit status: 0, 1 for a failure, or 2 for wrong usage.
int RunCommandLine(const std::vector<Command>& commands, int argc, char** argv);

// Ways to take a value. `out` must outlive the command.

template <typename Out>
auto Text(Out& out) {
  return [&out](const std::string& text) {
    out = text;
    return absl::OkStatus();
  };
}

inline auto Texts(std::vector<std::string>& out) {
  return [&out](const std::string& text) {
    out.push_back(text);
    return absl::OkStatus();
  };
}

template <typename Out, typename Value = bool>
auto Switch(Out& out, Value value = true) {
  return [&out, value](const std::string&) {
    out = value;
    return absl::OkStatus();
  };
}

template <typename Out, typename T>
auto Integer(Out& out, T least, T most) {
  return [&out, least, most](const std::string& text) {
    const std::optional<T> number = ParseInteger<T>(Trim(text));
    if (!number || *number < least || *number > most) {
      return InvalidArgument("'%s' is not a whole number from %d to %d", Printable(text), least, most);
    }
    out = *number;
    return absl::OkStatus();
  };
}

template <typename Out>
auto Count(Out& out, int least = 0) {
  return Integer(out, least, INT32_MAX);
}

template <typename Out>
auto Seed(Out& out) {
  return Integer(out, uint64_t{0}, UINT64_MAX);
}

// A finite number that is 0 or more.
absl::StatusOr<double> ParseAmount(std::string_view text);

template <typename Out, typename Parse>
auto Parsed(Out& out, Parse parse) {
  return [&out, parse](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(out, parse(text));
    return absl::OkStatus();
  };
}

template <typename T, typename Out>
auto Choice(Out& out, std::vector<std::pair<std::string, T>> choices) {
  return [&out, choices = std::move(choices)](const std::string& text) {
    std::string names;
    for (const auto& [name, value] : choices) {
      if (name == AsciiLower(text)) {
        out = value;
        return absl::OkStatus();
      }
      names += (names.empty() ? "" : ", ") + name;
    }
    return InvalidArgument("'%s' is not one of %s", Printable(text), names);
  };
}

// Writes results to stdout. A failed write, as to a full disk, is reported when the command ends.
void Write(std::string_view text);

template <typename... Args>
void Print(const absl::FormatSpec<Args...>& format, const Args&... args) {
  Write(absl::StrFormat(format, args...));
}

Command BenchCommand();
Command BuildCommand();
Command ExtractCommand();
Command IndexCommand();
Command LsCommand();
Command MergeCommand();
Command PlanCommand();
Command PreviewCommand();
Command ReadCommand();
Command VerifyCommand();

}  // namespace shardpack::cli
