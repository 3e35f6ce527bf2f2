#include "packer/input/table/python_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>

#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr int kStopCheckMilliseconds = 50;

struct Interpreter {
  std::string executable, package_parent;
};

Interpreter& OwnInterpreter() {
  static Interpreter own;
  return own;
}

// The working folder may be a download, so no module is taken from it. Ctrl-C is for the packer to handle.
constexpr const char* kPrelude =
    "import sys\n"
    "sys.path[:] = filter(None, [*sys.path, sys.argv.pop(1)])\n"
    "import os, signal\n"
    "os.environ['OPENBLAS_NUM_THREADS'] = '1'\n"
    "signal.signal(signal.SIGINT, signal.SIG_IGN)\n"
    "signal.signal(signal.SIGPIPE, signal.SIG_DFL)\n";

}  // namespace

void PythonProcess::UseInterpreter(std::string executable, std::string package_parent) {
  OwnInterpreter() = {std::move(executable), std::move(package_parent)};
}

std::string PythonProcess::Executable() {
  const std::string& own = OwnInterpreter().executable;
  return GetEnv("SHARDPACK_PYTHON").value_or(own.empty() ? "python3" : own);
}

absl::StatusOr<std::unique_ptr<PythonProcess>> PythonProcess::Start(const std::string& script,
                                                                    const std::vector<std::string>& arguments,
                                                                    std::stop_token stop) {
  int ends[2] = {};
  if (pipe2(ends, O_CLOEXEC) != 0) return SystemError(errno, "open", "a pipe");
  Descriptor output(ends[0]);
  const Descriptor input(ends[1]);
  fcntl(output.get(), F_SETPIPE_SZ, static_cast<int>(kMiB));
  std::vector<std::string> words = {Executable(), "-c", kPrelude + script, OwnInterpreter().package_parent};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return IoError(
        "cannot run %s, which reads Parquet; set SHARDPACK_PYTHON to a Python, and in that run: pip "
        "install 'shardpack[parquet]'",
        Printable(words[0]));
  }
  return std::unique_ptr<PythonProcess>(new PythonProcess(child, std::move(output), std::move(stop)));
}

PythonProcess::~PythonProcess() {
  kill(child_, SIGKILL);
  while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) continue;
}

absl::StatusOr<size_t> PythonProcess::Read(char* out, size_t size) {
  size_t done = 0;
  for (pollfd ready{output_.get(), POLLIN}; done < size;) {
    RETURN_IF_ERROR(CheckNotStopped(stop_));
    if (poll(&ready, 1, kStopCheckMilliseconds) <= 0) continue;
    const ssize_t got = read(output_.get(), out + done, size - done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return SystemError(errno, "read", "the output of Python");
    done += std::max<ssize_t>(got, 0);
  }
  return done;
}

}  // namespace shardpack
