// The reader's parts that need no dataset.
#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "common/base/launcher.h"
#include "reader/fetch/stream_tuner.h"
#include "shardread/stats.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using Variables = std::map<std::string, std::string>;

absl::StatusOr<Placement> Detect(const Variables& variables) {
  return DetectPlacement([&](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
}

std::string Describe(const Variables& variables) {
  const Placement place = Must(Detect(variables));
  return absl::StrFormat("%s %d/%d local %d/%d", place.launcher, place.rank, place.world_size,
                         place.local_rank.value_or(-1), place.local_size.value_or(-1));
}

TEST_CASE("the innermost launcher gives rank and size") {
  Variables variables = {{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}};
  CHECK(Describe(variables) == " 0/1 local -1/-1");
  CHECK_CONTAINS(Must(Detect(variables)).warning, "use srun");
  variables = {{"SLURM_PROCID", "6"},  {"SLURM_NTASKS", "64"}, {"SLURM_STEP_NUM_TASKS", "9"},
               {"SLURM_LOCALID", "0"}, {"SLURM_NODEID", "3"},  {"SLURM_STEP_TASKS_PER_NODE", "2(x3),3"}};
  CHECK(Describe(variables) == "Slurm 6/9 local 0/3");
  variables.insert({{"PMI_RANK", "6"}, {"PMI_SIZE", "9"}});
  CHECK(Describe(variables) == "MPICH 6/9 local 0/3");
  variables.insert({{"OMPI_COMM_WORLD_RANK", "3"}, {"OMPI_COMM_WORLD_SIZE", "4"}});
  CHECK(Describe(variables) == "Open MPI 3/4 local -1/-1");
  variables.insert({{"RANK", "13"}, {"WORLD_SIZE", "16"}, {"LOCAL_RANK", "5"}, {"LOCAL_WORLD_SIZE", "8"}});
  CHECK(Describe(variables) == "torchrun 13/16 local 5/8");
  CHECK(Describe({{"PMI_ID", "1"}, {"PMI_SIZE", "2"}, {"MPI_LOCALRANKID", "1"}}) == "MPICH 1/2 local 1/-1");
}

TEST_CASE("half a pair, or a rank out of range, is an error") {
  CHECK_FAILS(Detect({{"WORLD_SIZE", "8"}, {"SLURM_PROCID", "1"}, {"SLURM_STEP_NUM_TASKS", "8"}}),
              "WORLD_SIZE is set but RANK is not");
  CHECK_FAILS(Detect({{"PMI_ID", "1"}}), "PMI_SIZE is not");
  CHECK_FAILS(Detect({{"RANK", "2"}, {"WORLD_SIZE", "2"}}), "RANK=2");
  CHECK_FAILS(Detect({{"RANK", "x"}, {"WORLD_SIZE", "2"}}), "RANK=x");
}

TEST_CASE("a rank's GPU is its local rank, unless it sees only one") {
  CHECK(Must(DefaultDevice({.rank = 13, .local_rank = 5}, 8)) == 5);
  CHECK(Must(DefaultDevice({.rank = 13, .local_rank = 5}, 1)) == 0);
  CHECK(Must(DefaultDevice({.rank = 13}, 4)) == 1);
  CHECK_FAILS(DefaultDevice({.rank = 5, .local_rank = 5}, 4), "only 4 are visible");
}

// The streams that the tuner has for most of a minute on storage that gives `rate(streams)` bytes a second.
int SettledStreams(const std::function<double(int)>& rate) {
  StreamTuner tuner({4, 8 << 20});
  struct Read {
    StreamTuner::Ticket ticket;
    uint64_t bytes;
    double left;
  };
  std::vector<Read> reads;
  std::map<int, double> seconds_with;
  for (double now = 0; now < 60;) {
    while (std::ssize(reads) < tuner.streams()) {
      reads.push_back({tuner.Begin(now), tuner.request_bytes(), static_cast<double>(tuner.request_bytes())});
    }
    const auto first =
        std::min_element(reads.begin(), reads.end(), [](auto& a, auto& b) { return a.left < b.left; });
    const double moved = first->left, seconds = moved * reads.size() / rate(reads.size());
    for (Read& read : reads) read.left -= moved;
    now += seconds;
    seconds_with[tuner.streams()] += seconds;
    tuner.End(first->ticket, now, first->bytes, true);
    reads.erase(first);
  }
  return std::max_element(seconds_with.begin(), seconds_with.end(),
                          [](auto& a, auto& b) { return a.second < b.second; })
      ->first;
}

TEST_CASE("the tuner gives a disk one stream and a distant server many") {
  CHECK(SettledStreams([](int streams) { return streams == 1 ? 145e6 : 78e6; }) == 1);
  CHECK(SettledStreams([](int streams) { return std::min(streams * 49e6, 110e6); }) == 4);
  CHECK(SettledStreams([](int streams) { return std::min(streams * 80e6, 1250e6); }) == 16);
  CHECK(SettledStreams([](int streams) { return streams * 5e6; }) == 64);
}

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
