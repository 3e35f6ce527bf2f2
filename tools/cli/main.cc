#include <csignal>

#include "tools/cli/command.h"

int main(int argc, char** argv) {
  using namespace shardpack::cli;
  // So that a limit on file size is an error with a message.
  std::signal(SIGXFSZ, SIG_IGN);
  return RunCommandLine(
      {BuildCommand(), LsCommand(), PlanCommand(), ReadCommand(), VerifyCommand(), BenchCommand()}, argc,
      argv);
}
