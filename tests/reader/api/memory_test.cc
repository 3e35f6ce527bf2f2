#include <atomic>
#include <thread>

#include "common/base/cgroup.h"
#include "common/base/parallel.h"
#include "common/base/units.h"
#include "reader/fill/memory_shares.h"
#include "reader/setup/memory_limit.h"
#include "tests/support/datasets.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

TEST_CASE("the default memory limit follows the tightest cgroup and the ranks of the machine") {
  const TempDir root;
  CHECK(ReadUsableMemory(root.path()) > 100 * kMiB);
  SECTION("version 2") {
    Spit(root / "proc/self/cgroup", "0::/job/task\n");
    Spit(root / "sys/fs/cgroup/job/task/memory.max", "max\n");
    Spit(root / "sys/fs/cgroup/job/memory.max", "64000000\n");
    Spit(root / "sys/fs/cgroup/memory.high", "80000000\n");
  }
  SECTION("version 1 in a container") {
    Spit(root / "proc/self/cgroup", "5:cpu:/docker/1\n4:memory:/docker/1\n");
    Spit(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "64000000\n");
  }
  CHECK(ReadUsableMemory(root.path()) == 64'000'000);
  CHECK(DefaultMemoryLimit(512 * kGiB, 8) == 16 * kGiB);
  CHECK(DefaultMemoryLimit(32 * kGiB, 8) == 1'500'000'000);
  CHECK(DefaultMemoryLimit(2 * kGiB, 1) == kGiB);
}

TEST_CASE("the shares add up to the limit unless the batches alone are too large") {
  for (uint64_t limit = 100 * kMiB; limit < 1000 * kGiB; limit = limit * 3 / 2) {
    for (const uint64_t batch : {kKiB, 38 * kMiB, 154 * kMiB, 5 * kGiB}) {
      for (const uint64_t window : {kMiB, 235 * kMiB, 20 * kGiB}) {
        CAPTURE(limit, batch, window);
        const MemoryShares shares = MemoryShares::Divide(limit, batch, window, 64, 16);
        if (3 * batch + 96 * kMiB <= limit) CHECK(shares.total() == limit);
        CHECK((shares.depth >= 1 && shares.read_ahead <= shares.samples && shares.decoding < shares.total()));
      }
    }
  }
  // The usual settings lose nothing to the smallest comfortable limit.
  const MemoryShares usual = MemoryShares::Divide(1'500'000'000, 154'140'672, 235'000'000, 8, 256);
  CHECK(MemoryShares::Divide(1'500'000'000, 2'408'448, 0, 128, 16).depth * 16 > 2 * 128);
  CHECK((usual.depth == 2 && usual.read_ahead == 235'000'000 + 96 * kMiB &&
         usual.most_window_bytes() > 250'000'000));
}

TEST_CASE("threads share the room for decoding, and an image that is larger than all of it goes alone") {
  DecodingRoom room(400, 8);
  std::atomic<uint64_t> taken = 0;
  REQUIRE_OK(ParallelFor(400, 8, [&](size_t i) {
    const uint64_t bytes = i % 10 == 0 ? 1000 : 100;
    if (!room.Enter(bytes, {})) return InvalidArgument("refused");
    const uint64_t now = taken += bytes;
    std::this_thread::yield();
    taken -= bytes;
    room.Leave(bytes);
    return now == bytes || now <= 300 ? absl::OkStatus() : InvalidArgument("%d bytes were taken", now);
  }));
  REQUIRE(room.Enter(300, {}));
  const std::stop_source stop;
  std::jthread stopper([stop]() mutable { stop.request_stop(); });
  CHECK(!room.Enter(1, stop.get_token()));
}

TEST_CASE("the least memory gives the same batches, with windows in parts and one large image at a time") {
  // 24 MB of samples, where the limit leaves room for 20.
  const TestDataset packed(
      {.class_sizes = {20, 20}, .shard_bytes = 8 * kMiB, .compress = false, .side = 950});
  for (const int variant : {0, 1, 2, 3}) {
    CAPTURE(variant);
    shardread::Options options = Quiet(variant == 0 ? 38 : 6);
    options.threads = 4;
    options.recipe = shardread::Recipe::Train(8);
    options.recipe.views[0].steps.front().get_if<shardread::steps::RandomResizedCrop>()->scale = {0.01, 0.02};
    options.last = shardread::Last::kPad;
    if (variant == 0) options.recipe.mixup.emplace();
    if (variant == 1) options.partitions = 3;
    if (variant == 2) options.augment_repeats = 2, options.epoch_samples = 80;
    if (variant == 3) options.recipe.views.clear();
    const std::vector<Seen> expected = ReadAll(shardread::Reader(packed.Open(), options).Epoch(0));
    options.memory_limit = kMiB;
    std::string log;
    options.log = [&](const std::string& line) { log += line; };
    CHECK((ReadAll(shardread::Reader(packed.Open(), options).Epoch(0)) == expected));
    CHECK_CONTAINS(std::string_view{log}, "limit of 1.05 MB cannot be kept");
  }
}

}  // namespace
}  // namespace shardpack::testing
