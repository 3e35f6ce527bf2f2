// Makes the allocations of a reader's own threads fail, each in turn.
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <deque>

#include "tests/support/datasets.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using namespace shardread;

struct Shortage {
  const char* threads = "shardread";  // How the names of the threads that meet it start.
  int after = 0;                      // The allocations that succeed first.
  bool lasts = false;                 // Whether the later ones fail too.
  bool slow_workers = false;
};

std::atomic<const Shortage*> shortage = nullptr;
std::atomic<int> allocations = 0;

void BeforeAllocation() {
  const Shortage* now = shortage;
  if (now == nullptr) return;
  char name[16] = "";
  prctl(PR_GET_NAME, name);
  if (now->slow_workers && std::string_view(name) == "shardread-work") usleep(300);
  if (!std::string_view(name).starts_with(now->threads)) return;
  const int number = allocations++;
  if (number == now->after || (now->lasts && number > now->after)) throw std::bad_alloc();
}

Options Decoding() {
  Options options = Quiet(4);
  options.recipe = Recipe::Train(8);
  options.shuffle_window = 4;
  options.planned_epochs = 1;
  return options;
}

// Checks that an epoch gives right batches until it ends or reports the shortage. False if it met none.
bool ReadsOrReports(const TestDataset& packed, const Options& options, const Shortage& planned,
                    const std::vector<Seen>& expected) {
  CAPTURE(planned.after, planned.lasts);
  allocations = 0;
  shortage = &planned;
  size_t step = 0;
  bool stuck = false, wrong = false;
  const std::string error = Thrown(ErrorCode::kInternal, [&] {
    Reader reader(packed.Open(), options);
    Batches batches = reader.Epoch(0);
    for (; step < expected.size(); ++step) {
      // Waiting first would hide what happens between the wait and the taking within Next.
      if (!planned.slow_workers && (stuck = !batches.Wait(60))) return;
      wrong |= See(*batches.Next()) != expected[step];
    }
  });
  shortage = nullptr;
  REQUIRE(!stuck);
  REQUIRE(!wrong);
  CAPTURE(error);
  CHECK((step == expected.size() || error.starts_with("out of memory")));
  return allocations > planned.after;
}

TEST_CASE("running out of memory on any thread is an error, and never an abort or an endless wait") {
  const TestDataset packed({{12}});
  const std::vector<Seen> expected = ReadAll(Reader(packed.Open(), Decoding()).Epoch(0));
  // A read that was left behind could still be looking at it.
  static std::deque<Shortage> tried;
  for (const bool lasts : {false, true}) {
    int after = 0;
    while (ReadsOrReports(packed, Decoding(), tried.emplace_back(Shortage{.after = after, .lasts = lasts}),
                          expected))
      after += ExhaustiveStride();
    CHECK(after > 100);
  }
}

TEST_CASE("a failure while planning never hands over a batch that the workers are still filling") {
  const TestDataset packed({{12}});
  const std::vector<Seen> expected = ReadAll(Reader(packed.Open(), Decoding()).Epoch(0));
  // The warning comes between the wait and the taking, so the workers get time to start on a batch.
  Options options = Decoding();
  options.warn_after_seconds = 1e-9;
  options.log = [](const std::string&) { usleep(10'000); };
  Shortage planned{.threads = "shardread-plan", .slow_workers = true};
  while (ReadsOrReports(packed, options, planned, expected)) planned.after += 3;
  CHECK(planned.after > 30);
}

}  // namespace
}  // namespace shardpack::testing

// The linker sends our code's calls of operator new and operator new[] here.
extern "C" {
void* __real__Znwm(size_t bytes);
void* __real__Znam(size_t bytes);

void* __wrap__Znwm(size_t bytes) {
  shardpack::testing::BeforeAllocation();
  return __real__Znwm(bytes);
}

void* __wrap__Znam(size_t bytes) {
  shardpack::testing::BeforeAllocation();
  return __real__Znam(bytes);
}
}
