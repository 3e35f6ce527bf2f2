// These are also what the thread sanitizer needs in order to see a reader end in every state.
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <random>
#include <thread>

#include "tests/support/datasets.h"
#include "tests/support/eventually.h"
#include "tests/support/loopback_server.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using namespace shardread;

size_t Entries(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

Options Training() {
  Options options = Quiet(4);
  options.recipe = Recipe::Train(8);
  options.shuffle_window = 16;
  return options;
}

TEST_CASE("a reader stops at any stage, and leaves no thread or descriptor") {
  const TestDataset packed({{300}});
  const size_t threads = Entries("/proc/self/task"), descriptors = Entries("/proc/self/fd");
  for (int trial = 0; trial < 60; ++trial) {
    Reader reader(packed.Open(), Training());
    CHECK(ReadAll(reader.Epoch(0), trial % 7).size() == static_cast<size_t>(trial % 7));
    usleep(trial * 50);
  }
  CHECK(Eventually([&] { return Entries("/proc/self/task") <= threads; }));
  CHECK(Entries("/proc/self/fd") == descriptors);
}

TEST_CASE("a reader with full queues stops, while another thread reads and drops its batches") {
  const TestDataset packed({{300}});
  const std::vector<Seen> expected = ReadAll(Reader(packed.Open(), Training()).Epoch(0), 20);
  std::vector<Seen> seen;
  std::jthread holder;
  {
    Reader reader(packed.Open(), Training());
    Batches batches = reader.Epoch(0);
    std::vector<Batch> held;
    while (held.size() < expected.size()) held.push_back(*batches.Next());
    REQUIRE(Eventually([&] {
      const Stats before = reader.stats();
      usleep(20'000);
      const Stats after = reader.stats();
      return after.decoded_samples == before.decoded_samples &&
             after.fetched_samples == before.fetched_samples &&
             after.decode_blocked_seconds > before.decode_blocked_seconds;
    }));
    holder = std::jthread([&seen, held = std::move(held)]() mutable {
      for (Batch& batch : held) seen.push_back(See(Batch(std::move(batch))));
    });
  }
  holder.join();
  CHECK((seen == expected));
}

TEST_CASE("a reader stops while any of its requests gets no answer") {
  UsePlainEnvironment();
  // Smaller images get no seek points.
  const TestDataset packed({.class_sizes = {24}, .shard_bytes = 100'000, .side = 128});
  const TempDir cache;
  for (const std::string stalled : {".idx", ".zst", ".seek"}) {
    for (const bool cached : {false, true}) {
      CAPTURE(stalled, cached);
      std::atomic<bool> asked = false;
      LoopbackServer server([&](const Request& request) {
        if (!request.path.ends_with(stalled)) return Ranged(request, Slurp(packed.path() + request.path));
        asked = true;
        return Response{"", Response::kStall};
      });
      // Only being cancelled ends such a read before the test's own time runs out.
      const OpenOptions open{.cache_folder = cached ? cache / stalled : "", .timeout_seconds = 100'000};
      Reader reader(Dataset::Open(server.url(), open), Training());
      Batches batches = reader.Epoch(0);
      // Without a cache, the reader may do without seek points.
      while (!asked && (!batches.Wait(0.01) || batches.Next())) {
      }
      CHECK((asked || (stalled == ".seek" && !cached)));
    }
  }
}

TEST_CASE("a reader stops while it asks in vain for the name of a sample that it cannot decode") {
  UsePlainEnvironment();
  const TestDataset packed({{8}, 1'000'000});
  std::atomic<bool> has_samples = false, asked = false;
  LoopbackServer server([&](const Request& request) {
    if (request.path.ends_with(".zst")) has_samples = true;
    if (!has_samples || !request.path.ends_with(".idx"))
      return Ranged(request, Slurp(packed.path() + request.path));
    asked = true;
    return Response{"", Response::kStall};
  });
  Options options = Training();
  options.fields = {"cls"};
  Reader reader(Dataset::Open(server.url(), {.timeout_seconds = 100'000}), options);
  const Batches batches = reader.Epoch(0);
  CHECK(Eventually([&] { return asked.load(); }));
}

TEST_CASE("jumps, restores and new recipes at any moment give the right batch, while statistics are read") {
  const TestDataset packed({{100}});
  const std::vector<Recipe> recipes = {Recipe::Train(8), Recipe::Timm(12)};
  std::vector<Seen> expected[2][3];  // By recipe and epoch.
  for (int recipe = 0; recipe < 2; ++recipe) {
    Options options = Training();
    options.recipe = recipes[recipe];
    Reader reader(packed.Open(), options);
    for (int epoch = 0; epoch < 3; ++epoch) expected[recipe][epoch] = ReadAll(reader.Epoch(epoch));
  }

  Reader reader(packed.Open(), Training());
  std::atomic<bool> counts_fell = false;
  const std::jthread watcher([&](const std::stop_token& stop) {
    for (int64_t batches = 0; !stop.stop_requested(); usleep(200)) {
      const int64_t before = std::exchange(batches, reader.stats().batches);
      if (batches < before) counts_fell = true;
    }
  });
  std::mt19937 random(1);
  std::optional<Batches> batches = reader.Epoch(0);
  for (size_t action = 0, recipe = 0, epoch = 0, step = 0; action < 300; ++action) {
    CAPTURE(action);
    usleep(random() % 300);
    const uint32_t kind = step + 1 == expected[0][0].size() ? 0 : random() % 6;
    if (kind == 0) {
      batches = reader.Epoch(epoch = random() % 3);
      step = 0;
    } else if (kind == 1) {
      reader.LoadState(reader.SaveState());
      batches = reader.Epoch(epoch);
    } else if (kind == 2) {
      reader.SetRecipe(recipes[recipe ^= 1]);
    } else {
      REQUIRE((See(*batches->Next()) == expected[recipe][epoch][step++]));
    }
  }
  CHECK(!counts_fell);
}

}  // namespace
}  // namespace shardpack::testing
