#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdio>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/base/log.h"
#include "common/base/parallel.h"
#include "shardread/error.h"
#include "tools/cli/command.h"

namespace shardpack::cli {
namespace {

constexpr int kFailure = 1, kWrongUsage = 2;

void Declare(CLI::App& parser, const Option& argument) {
  const bool positional = argument.name[0] != '-';
  const auto take = [&argument](const std::string& text) {
    if (const absl::Status status = argument.take(text); !status.ok()) {
      throw CLI::ValidationError(Message(status));  // The parser adds the option's name.
    }
  };
  if (!positional && argument.value.empty()) {
    parser.add_flag_callback(
        argument.name, [take] { take(""); }, argument.help);
    return;
  }
  CLI::Option* option =
      parser.add_option(argument.name, argument.help)->type_name(argument.value)->each(take);
  option->required(positional);
  if (argument.help.empty()) option->group("");  // That hides it, from the parser's errors too.
  if (!argument.repeatable) return;
  option->take_all();
  if (positional) option->expected(1, CLI::detail::expected_max_vector_size)->allow_extra_args();
}

int Run(const Command& command) {
  absl::Status status = Guarded([&] {
    try {
      return command.run();
    } catch (const shardread::Error& error) {
      const bool usage = error.code() == shardread::ErrorCode::kInvalidArgument;
      return usage ? InvalidArgument("%s", error.what()) : IoError("%s", error.what());
    }
  });
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    status.Update(SystemError(errno, "write", "the results"));
  if (status.ok()) return 0;
  LogToStderr("error: " + Message(status));
  return InvalidArgument.Matches(status) ? kWrongUsage : kFailure;
}

std::string DescribeUnknown(const std::vector<Command>& commands, const std::string& name) {
  for (const Command& command : commands) {
    if (std::ranges::count(command.names_elsewhere, name) > 0 || command.name == AsciiLower(name))
      return absl::StrFormat("there is no command '%s'; use 'shardpack %s'", name, command.name);
  }
  return absl::StrFormat("there is no command '%s'; 'shardpack --help' lists them", Printable(name));
}

}  // namespace

Option OutputComesLast(const std::string& usage) {
  return {"-o,--output", "DIR", "", [usage](const std::string&) {
            return InvalidArgument("give the output last, without a flag, as in 'shardpack %s'", usage);
          }};
}

absl::StatusOr<double> ParseAmount(std::string_view text) {
  double amount = 0;
  if (absl::SimpleAtod(std::string(text), &amount) && std::isfinite(amount) && amount >= 0) return amount;
  return InvalidArgument("'%s' is not a number that is 0 or more", Printable(text));
}

void Write(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

int RunCommandLine(const std::vector<Command>& commands, int argc, char** argv) {
  CLI::App app("Packs image folders into shards, corrects them, and checks and times how they are read.",
               "shardpack");
  app.set_version_flag("--version", "shardpack " SHARDPACK_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  for (const Command& command : commands) {
    CLI::App* parser = app.add_subcommand(command.name, command.summary);
    parser->footer(command.footer);
    for (const Option& argument : command.arguments) Declare(*parser, argument);
  }
  app.footer(
      "Results go to stdout and messages to stderr. Exit status: 0 success, 1 failure, 2 wrong usage.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty() && argc > 1 && argv[1][0] != '-') {
      LogToStderr("error: " + DescribeUnknown(commands, argv[1]));
      return kWrongUsage;
    }
    if (error.get_exit_code() == 0) return app.exit(error);
    const std::string name =
        app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
    const std::string cause(absl::StripPrefix(error.what(), ": "));  // After a hidden option's empty name.
    LogToStderr(absl::StrFormat("error: %s; see 'shardpack %s--help'", Printable(cause), name));
    return kWrongUsage;
  }
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) return Run(command);
  }
  std::fputs(app.help().c_str(), stderr);
  return kWrongUsage;
}

}  // namespace shardpack::cli
