#include "common/storage/s3/shell_command.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "common/base/awake_clock.h"
#include "common/base/descriptor.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr size_t kMaxOutputBytes = kMiB;
constexpr int kPollMilliseconds = 10;

// In a process group of its own, so that a kill reaches what the shell starts.
absl::StatusOr<pid_t> Spawn(const std::string& command, const Descriptor& output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const std::array<const char*, 4> arguments = {"sh", "-c", command.c_str(), nullptr};
  pid_t child = 0;
  const int error = posix_spawn(&child, "/bin/sh", &actions, &attributes,
                                const_cast<char* const*>(arguments.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return SystemError(error, "start", "/bin/sh");
  return child;
}

// Takes what has arrived. Closes the pipe at its end.
void Drain(Descriptor& pipe, std::string& output) {
  std::array<char, 4096> chunk{};
  for (pollfd ready{pipe.get(), POLLIN, 0};
       pipe && output.size() <= kMaxOutputBytes && poll(&ready, 1, 0) > 0;) {
    const ssize_t count = read(pipe.get(), chunk.data(), chunk.size());
    if (count > 0) {
      output.append(chunk.data(), count);
    } else {
      pipe.Close();
    }
  }
}

}  // namespace

absl::StatusOr<std::string> RunShellCommand(const std::string& command, double deadline,
                                            const std::stop_token& stop) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError(errno, "open", "a pipe");
  Descriptor pipe(ends[0]);
  ASSIGN_OR_RETURN(const pid_t child, Spawn(command, Descriptor(ends[1])));

  std::string output;
  int status = 0;
  // The exit counts, not the pipe's end, which a forked worker or a daemon may hold open.
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (stop.stop_requested() || AwakeNow() > deadline || output.size() > kMaxOutputBytes) {
      kill(-child, SIGKILL);
      kill(child, SIGKILL);  // Under qemu, it may not have its own group yet.
      while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
      if (stop.stop_requested()) return absl::CancelledError();
      return IoError("it %s",
                     output.size() > kMaxOutputBytes ? "printed too much" : "did not finish in time");
    }
    pollfd ready{pipe.get(), POLLIN, 0};
    poll(&ready, 1, kPollMilliseconds);
    Drain(pipe, output);
  }
  Drain(pipe, output);
  if (WIFSIGNALED(status)) return IoError("it was ended by signal %d", WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) return IoError("it exited with status %d", WEXITSTATUS(status));
  return output;
}

}  // namespace shardpack
