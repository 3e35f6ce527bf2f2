#include <csignal>

#include "tools/cli/command.h"

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in declaring the flags throws, on every run.
int main(int argc, char** argv) {
  using namespace shardpack::cli;
  // So that a limit on file size is an error with a message.
  std::signal(SIGXFSZ, SIG_IGN);
  return RunCommandLine({BuildCommand(), MergeCommand(), IndexCommand(), LsCommand(), PlanCommand(),
                         ReadCommand(), VerifyCommand(), BenchCommand(), PreviewCommand(), ExtractCommand()},
                        argc, argv);
}
