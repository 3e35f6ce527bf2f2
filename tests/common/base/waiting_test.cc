#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "common/base/awake_clock.h"
#include "common/base/units.h"
#include "common/base/wait_notice.h"
#include "tests/support/eventually.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

class LoggedLines {
 public:
  // Waits for `count` lines. It gives up after a minute.
  std::vector<std::string> Await(size_t count) {
    std::vector<std::string> seen;
    Eventually([&] {
      const std::lock_guard lock(mutex_);
      seen = lines_;
      return seen.size() >= count;
    });
    return seen;
  }

  const Log log = [this](const std::string& line) {
    const std::lock_guard lock(mutex_);
    lines_.push_back(line);
  };

 private:
  std::mutex mutex_;
  std::vector<std::string> lines_;
};

int ExitStatusOf(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST_CASE("the awake clock runs during a wait, and stands still while the process is stopped") {
  const double start = Now(), deadline = AwakeNow() + 0.5;
  while (AwakeNow() < deadline) std::this_thread::sleep_for(NextNap(deadline));
  CHECK(Now() - start > 0.49);

  const pid_t child = fork();
  if (child == 0) {
    const double before = AwakeNow();
    raise(SIGSTOP);
    _exit(AwakeNow() - before < 0.5 ? 0 : 1);
  }
  REQUIRE(waitpid(child, nullptr, WUNTRACED) == child);
  sleep(1);
  kill(child, SIGCONT);
  CHECK(ExitStatusOf(child) == 0);
}

TEST_CASE("many waits for one thing share a line, which comes again while they last") {
  LoggedLines lines;
  std::list<WaitNotice> waits;
  for (int i = 0; i < 64; ++i) {
    waits.emplace_back(
        lines.log, [i] { return "read " + std::to_string(i); }, 0.2);
  }
  const WaitNotice brief(
      lines.log, [] { return "nothing"; }, 1000);
  const std::vector<std::string> seen = lines.Await(2);
  REQUIRE(seen.size() >= 2);
  for (const std::string& line : seen) CHECK_CONTAINS(std::string_view{line}, " for read 0");
  CHECK_CONTAINS(std::string_view{seen[1]}, "still waiting after ");
  CHECK_CONTAINS(std::string_view{seen[1]}, "(and for 63 more)");
}

TEST_CASE("a log that throws does not end the naming of waits") {
  std::atomic<bool> thrown = false;
  LoggedLines lines;
  const Log log = [&](const std::string& line) {
    if (!thrown.exchange(true)) throw std::runtime_error("the log is full");
    lines.log(line);
  };
  const WaitNotice notice(
      log, [] { return "a lock"; }, 0.01);
  CHECK(!lines.Await(1).empty());
}

// The thread sanitizer does not support new threads after a fork among threads.
#ifndef __SANITIZE_THREAD__
TEST_CASE("a forked child names its own waits, and not its parent's") {
  LoggedLines lines;
  auto inherited = std::make_unique<WaitNotice>(
      lines.log, [] { return "the parent"; }, 1000);
  const pid_t child = fork();
  if (child == 0) {
    inherited.reset();
    const WaitNotice own(
        lines.log, [] { return "the child"; }, 0.01);
    const std::vector<std::string> seen = lines.Await(1);
    _exit(!seen.empty() && seen[0].ends_with("for the child") ? 0 : 1);
  }
  CHECK(ExitStatusOf(child) == 0);
}
#endif

}  // namespace
}  // namespace shardpack::testing
