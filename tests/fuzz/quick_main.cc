// Runs a target without libFuzzer: on a number of mutations of its seeds, the same each time, or on a file.
#include <csignal>
#include <cstdio>
#include <random>

#include "common/base/units.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/files.h"

namespace shardpack::testing {
namespace {

void Mutate(std::string& input, std::string_view other, std::mt19937& random) {
  using namespace std::string_view_literals;
  constexpr std::string_view kTelling = "\x00\x01\x7F\x80\xFF\n\", -.019[]{}"sv;
  if (input.empty()) return;
  // Headers are at the start, and matter most.
  const size_t at = random() % (random() % 4 == 0 ? std::min<size_t>(input.size(), 64) : input.size());
  const size_t length = 1 + random() % 16;
  switch (random() % 8) {
    case 0:
      input.resize(at);
      break;
    case 1:
      input.erase(at, length);
      break;
    case 2:
      input.insert(at, other.substr(random() % other.size(), length));
      break;
    case 3:
    case 4:
      input[at] = kTelling[random() % kTelling.size()];
      break;
    case 5:
      if (const size_t digit = input.find_first_of("0123456789", at); digit != std::string::npos)
        input[digit] = static_cast<char>('0' + random() % 10);
      break;
    default:
      input[at] = static_cast<char>(input[at] ^ 1 << random() % 8);
  }
}

std::string_view current_input;

// The process is ending, so it does not matter that these calls are unsafe in a handler.
void KeepFailedInput(int) {
  std::signal(SIGABRT, SIG_DFL);
  Spit("./failed-input", current_input);
  std::fputs("the input is in ./failed-input\n", stderr);
}

// In memory of its exact size, so that a sanitizer sees a read past the end.
bool FuzzCopy(std::string_view input) {
  current_input = input;
  const std::vector<char> copy(input.begin(), input.end());
  return Fuzz({copy.data(), copy.size()});
}

void FuzzMutations(int runs) {
  const std::vector<std::string> seeds = Seeds();
  std::signal(SIGABRT, KeepFailedInput);
  for (const std::string& seed : seeds) {
    if (FuzzCopy(seed)) continue;
    std::fprintf(stderr, "seed %td was refused\n", &seed - seeds.data());
    Fail("every seed is accepted", __FILE__, __LINE__);
  }
  std::mt19937 random(1);
  int accepted = 0;
  for (int run = 0; run < runs; ++run) {
    std::string input = seeds[run % seeds.size()];
    for (int left = 1 + random() % 3; left > 0; --left) Mutate(input, seeds[random() % seeds.size()], random);
    accepted += FuzzCopy(input);
  }
  std::signal(SIGABRT, SIG_DFL);
  std::printf("%d of %d mutations of %zu seeds were accepted\n", accepted, runs, seeds.size());
  std::fflush(stdout);
  // Otherwise the target stops at a checksum, or never reaches the parser.
  FUZZ_REQUIRE(accepted > runs / 200 && accepted < runs);
}

}  // namespace
}  // namespace shardpack::testing

// NOLINTNEXTLINE(bugprone-exception-escape): an exception should fail the test.
int main(int argc, char** argv) {
  using namespace shardpack::testing;
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s RUNS|FILE\n", argv[0]);
    return 2;
  }
  if (const std::optional<int> runs = shardpack::ParseInteger<int>(argv[1])) {
    FuzzMutations(*runs);
  } else {
    std::puts(FuzzCopy(Slurp(argv[1])) ? "accepted" : "refused");
  }
}
