#include "shardread/stats.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

TEST_CASE("the diagnosis names the slowest stage, with its numbers") {
  using shardread::Stage;
  shardread::Stats stats{.threads = 2,
                         .samples = 1000,
                         .seconds = 10,
                         .wait_seconds = 0.5,
                         .fetched_samples = 2000,
                         .origin_bytes = 200'000'000,
                         .storage_seconds = 1,
                         .decoded_samples = 1000,
                         .decode_seconds = 4};
  CHECK(Diagnose(stats).bottleneck == Stage::kTrainer);
  stats.wait_seconds = 9.5;
  CHECK_CONTAINS(Diagnose(stats).summary,
                 "limited by decode: decoding gives 500 samples/s (4.00 ms of wall time each on 2 threads)");
  stats.storage_seconds = 8;
  CHECK_CONTAINS(Diagnose(stats).summary, "limited by storage: storage gives 250 samples/s (25.0 MB/s");
  stats.upload_seconds = 9;
  CHECK(Diagnose(stats).bottleneck == Stage::kUpload);
  CHECK(shardread::Diagnose({.seconds = 40, .wait_seconds = 40, .storage_seconds = 40}).bottleneck ==
        Stage::kStorage);
}

}  // namespace
}  // namespace shardpack::testing
