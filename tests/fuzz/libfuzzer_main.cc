// Connects a target to libFuzzer, and puts its seeds in the corpus.
#include <csignal>
#include <filesystem>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/files.h"

using namespace shardpack;

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  // At a limit on CPU time, libFuzzer should finish its input and end as usual.
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  for (int i = 1; i < *argc; ++i) {
    if (std::error_code error; !std::filesystem::is_directory((*argv)[i], error)) continue;
    for (const std::string& seed : testing::Seeds())
      testing::Spit(JoinPath((*argv)[i], "seed-" + HashToHex(Hash(seed))), seed);
    break;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  testing::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
