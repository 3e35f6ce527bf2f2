// Seek points only make decoding quicker, so no fault in their files may cost more than that.
#include <atomic>

#include "tests/support/datasets.h"
#include "tests/support/eventually.h"
#include "tests/support/loopback_server.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using namespace shardread;

// Serves a dataset of several shards, and lets `fault` answer for the seek files instead.
class SeekFaults {
 public:
  SeekFaults(double timeout_seconds, std::function<std::optional<Response>(const Request&)> fault)
      : server_([this, fault = std::move(fault)](const Request& request) {
          const auto instead = request.path.ends_with(".seek") ? fault(request) : std::nullopt;
          return instead ? *instead : Ranged(request, Slurp(packed_.path() + request.path));
        }) {
    UsePlainEnvironment();
    options_.recipe = Recipe::Train(8);
    options_.planned_epochs = 1;
    expected_ = ReadAll(Reader(packed_.Open(), options_).Epoch(0));
    // With a cache, a reader always asks for seek points.
    dataset_ =
        Dataset::Open(server_.url(), {.cache_folder = cache_ / "cache", .timeout_seconds = timeout_seconds});
  }

  // Checks an epoch's batches, and returns how many of its samples were decoded from seek points.
  int64_t ReadEpoch() const {
    Reader reader(*dataset_, options_);
    Batches batches = reader.Epoch(0);
    for (const Seen& expected : expected_) {
      REQUIRE(batches.Wait(60));
      REQUIRE((See(*batches.Next()) == expected));
    }
    return reader.stats().seek_point_samples;
  }

  static constexpr int kSamples = 24;

 private:
  // Smaller images get no seek points.
  const TestDataset packed_{{.class_sizes = {kSamples}, .shard_bytes = 60'000, .side = 128}};
  const TempDir cache_;
  LoopbackServer server_;
  Options options_ = Quiet(4);
  std::vector<Seen> expected_;
  std::optional<Dataset> dataset_;
};

TEST_CASE("seek files that hang do not hold an epoch up until the timeout") {
  const SeekFaults served(100'000, [](const Request&) { return Response{"", Response::kStall}; });
  CHECK(served.ReadEpoch() == 0);
}

TEST_CASE("seek points come back after a fault that has passed") {
  std::atomic<bool> failing = true;
  const SeekFaults served(2,
                          [&](const Request&) { return failing ? std::optional(Plain(503)) : std::nullopt; });
  CHECK(served.ReadEpoch() == 0);
  failing = false;
  REQUIRE(Eventually([&] { return served.ReadEpoch() == SeekFaults::kSamples; }));
  CHECK(served.ReadEpoch() == SeekFaults::kSamples);
}

TEST_CASE(
    "a seek file that is absent, damaged or forbidden costs only its own shard, and is not asked for again "
    "soon") {
  const Response answer = GENERATE(Plain(404), Plain(403), Plain(200, "damaged"));
  std::atomic<int> asked = 0;
  const SeekFaults served(60, [&](const Request& request) -> std::optional<Response> {
    if (!request.path.ends_with("000000.seek")) return std::nullopt;
    ++asked;
    return answer;
  });
  const int64_t first = served.ReadEpoch(), asked_at_first = asked;
  CHECK((first > 0 && first < SeekFaults::kSamples));
  CHECK(served.ReadEpoch() == first);
  CHECK(asked == asked_at_first);
}

}  // namespace
}  // namespace shardpack::testing
