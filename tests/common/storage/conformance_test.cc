// What every Storage promises. tests/python/storage/test_remote.py also runs this against real servers.
#include <sys/wait.h>

#include <map>

#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/storage/storage.h"
#include "tests/support/files.h"
#include "tests/support/loopback_server.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

const std::vector<std::string> kOddNames = {"a b", "a+b=c&d", "caf\xC3\xA9 \xE7\x8C\xAB", "100%25#?",
                                            "sub/(~)*!,;@$"};

// The same bytes as conformance_files in test_remote.py.
std::map<std::string, std::string> Files() {
  std::map<std::string, std::string> files = {{"empty", ""}};
  std::string& large = files["large"];
  for (int i = 0; i < 200'000; ++i) large += std::to_string(i) + ",";
  for (const std::string& name : kOddNames) files[name] = name;
  return files;
}

class Backends {
 public:
  const std::map<std::string, std::string> files = Files();
  std::vector<std::string> locations;
  StorageOptions options{.timeout_seconds = 60};

  Backends() {
    if (const auto location = GetEnv("SHARDPACK_CONFORMANCE_LOCATION")) {
      locations = {*location};
      options.ca_file = GetEnv("SHARDPACK_CA_FILE").value_or("");
      return;
    }
    UsePlainEnvironment();
    for (const auto& [name, bytes] : files) Spit(folder_ / name, bytes);
    options.s3_endpoint = server_.url();
    locations = {folder_.path(), "file://" + folder_.path(), server_.url() + "/ranged",
                 server_.url() + "/whole/", "s3://ranged"};
  }

 private:
  TempDir folder_;
  LoopbackServer server_{[this](const Request& request) {
    const auto file = files.find(request.path.substr(request.path.find('/', 1) + 1));
    if (file == files.end()) return Plain(404);
    return request.path.starts_with("/whole") ? Plain(200, file->second) : Ranged(request, file->second);
  }};
};

absl::Status Compare(Storage& storage, const std::string& name, const std::string& file, uint64_t offset,
                     uint64_t size) {
  const ReadBuffer buffer = NewReadBuffer(size + 1);
  buffer[size] = '!';
  ASSIGN_OR_RETURN(const ReadResult read, storage.Read(name, offset, size, buffer, {}, kNoTimeLimit));
  const bool right =
      read.file_bytes == file.size() && buffer[size] == '!' &&
      std::string(buffer.get(), read.bytes) == file.substr(std::min(offset, file.size()), size);
  return right ? absl::OkStatus() : Damaged("%d bytes at %d of %s are wrong", size, offset, name);
}

TEST_CASE("Every storage reads ranges up to and past the end", "[conformance]") {
  const Backends backends;
  const std::string& large = backends.files.at("large");
  const uint64_t end = large.size();
  const std::vector<std::pair<uint64_t, uint64_t>> ranges = {
      {0, 1}, {0, end}, {0, end + 9}, {1, 700'000}, {end - 1, 1}, {end - 5, 100}, {end, 1}, {end + 100, 7}};
  for (const std::string& location : backends.locations) {
    INFO(location);
    const auto used = Must(OpenStorage(location, backends.options));
    for (const auto& [offset, size] : ranges) {
      REQUIRE_OK(Compare(*used, "large", large, offset, size));
      REQUIRE_OK(Compare(*Must(OpenStorage(location, backends.options)), "large", large, offset, size));
    }
    REQUIRE_OK(Compare(*used, "empty", "", 3, 10));
    REQUIRE_OK(Compare(*used, "empty", "", 0, 10));
    CHECK(Must(ReadWhole(*used, "large", end)) == large);
    CHECK_FAILS(ReadWhole(*used, "large", end - 1), "over the limit");
  }
}

TEST_CASE("Every storage finds odd names, and names a missing file", "[conformance]") {
  const Backends backends;
  for (const std::string& location : backends.locations) {
    INFO(location);
    const auto storage = Must(OpenStorage(location, backends.options));
    for (const std::string& name : kOddNames) CHECK(Must(ReadWhole(*storage, name, 100)) == name);
    const absl::Status missing = ReadWhole(*storage, "absent", 100).status();
    CHECK(NotFound.Matches(missing));
    CHECK_FAILS(missing, storage->Describe("absent"));
  }
}

TEST_CASE("Every storage serves 64 threads, and obeys a stop", "[conformance]") {
  const Backends backends;
  for (const std::string& location : backends.locations) {
    INFO(location);
    const auto storage = Must(OpenStorage(location, backends.options));
    REQUIRE_OK(ParallelFor(128, 64, [&](size_t i) {
      return Compare(*storage, "large", backends.files.at("large"), i * 9973, 50'000);
    }));
    std::stop_source source;
    source.request_stop();
    CHECK(absl::IsCancelled(
        storage->Read("large", 5, 10, NewReadBuffer(10), source.get_token(), kNoTimeLimit).status()));
  }
}

TEST_CASE("A forked child opens its own storage and leaves the parent's working", "[conformance]") {
  const Backends backends;
  const std::string& large = backends.files.at("large");
  for (const std::string& location : backends.locations) {
    INFO(location);
    const auto storage = Must(OpenStorage(location, backends.options));
    REQUIRE_OK(Compare(*storage, "large", large, 10, 1000));
    const pid_t child = fork();
    if (child == 0) {
      const auto own = OpenStorage(location, backends.options);
      _exit(own.ok() && Compare(**own, "large", large, 20, 500'000).ok() ? 0 : 1);
    }
    REQUIRE_OK(Compare(*storage, "large", large, 30, 500'000));
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child);
    CHECK(status == 0);
    REQUIRE_OK(Compare(*storage, "large", large, 40, 1000));
  }
}

}  // namespace
}  // namespace shardpack::testing
