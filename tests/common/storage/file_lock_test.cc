#include "common/storage/file/file_lock.h"

#include <fcntl.h>

#include <latch>
#include <thread>

#include "tests/support/files.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

TEST_CASE("a wait for a lock outlasts its patience while the holder changes, and no longer") {
  const TempDir folder;
  const auto open = [&] { return Descriptor::Open(folder / ".", O_RDONLY | O_DIRECTORY); };
  FileLock busy(open()), waiting(open());
  std::latch taken(1);
  // It takes the lock again at once, so the other nearly always loses the race.
  std::jthread others([&] {
    FileLock::Held held = busy.Acquire(1);
    taken.count_down();
    for (int turn = 0; turn < 30; ++turn) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      held.reset();
      held = busy.Acquire(10);
    }
  });
  taken.wait();
  CHECK(waiting.Acquire(1) != nullptr);
  others.join();

  const FileLock::Held held = busy.Acquire(1);
  CHECK(waiting.Acquire(0.05) == nullptr);
}

}  // namespace
}  // namespace shardpack::testing
