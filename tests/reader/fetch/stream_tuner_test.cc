#include "reader/fetch/stream_tuner.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>

#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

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

TEST_CASE("the tuner adds no streams for storage that serves its reads in turn") {
  StreamTuner tuner({2, 1 << 20});
  std::deque<StreamTuner::Ticket> queue;
  int most = 0;
  for (int read = 0; read < 1000; ++read) {
    while (std::ssize(queue) < tuner.streams()) queue.push_back(tuner.Begin(0.1 * read));
    tuner.End(queue.front(), 0.1 * (read + 1), 1 << 20, true);
    queue.pop_front();
    most = std::max(most, tuner.streams());
  }
  CHECK(most == 4);  // Which it only tries.
}

TEST_CASE("the tuner gives a disk one stream and a distant server many") {
  CHECK(SettledStreams([](int streams) { return streams == 1 ? 145e6 : 78e6; }) == 1);
  CHECK(SettledStreams([](int streams) { return std::min(streams * 49e6, 110e6); }) == 4);
  CHECK(SettledStreams([](int streams) { return std::min(streams * 80e6, 1250e6); }) == 16);
  CHECK(SettledStreams([](int streams) { return streams * 5e6; }) == 64);
}

}  // namespace
}  // namespace shardpack::testing
