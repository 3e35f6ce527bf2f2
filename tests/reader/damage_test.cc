#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <set>

#include "tests/support/datasets.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using namespace shardread;

void Flip(const std::string& path, size_t offset) {
  std::string bytes = Slurp(path);
  bytes.at(offset) ^= 0x04;
  Spit(path, bytes);
}

std::string Everything(const std::string& path) {
  const Dataset dataset = Dataset::Open(path);
  Options options = Quiet(8);
  options.planned_epochs = options.threads = 1;
  std::string all;
  for (const Batch& batch : Reader(dataset, options).Epoch(0)) {
    for (int row = 0; row < batch.size(); ++row) {
      all += dataset.classes().at(batch.labels()[row]) + dataset.SourcePath(batch.ids()[row]);
      for (const std::string& field : batch.sample(row).fields())
        all += field + std::string(batch.sample(row).field(field));
    }
  }
  return all;
}

TEST_CASE("a flipped byte or a cut anywhere gives the same samples or an error that names the file") {
  const bool compress = GENERATE(true, false);
  const TestDataset packed({{1, 1}, 100'000, compress, 2});
  const std::string expected = Everything(packed.path());
  for (const std::string name :
       {compress ? "shard-000000.tar.zst" : "shard-000000.tar", "shard-000000.idx"}) {
    const std::string path = packed.path() + "/" + name, intact = Slurp(path);
    int refused = 0, tried = 0;
    for (size_t offset = 0; offset < intact.size(); offset += name.ends_with(".tar") ? 37 : 1) {
      for (const bool cut : {false, true}) {
        CAPTURE(name, offset, cut);
        Spit(path, intact.substr(0, cut ? offset : intact.size()));
        if (!cut) Flip(path, offset);
        std::string got;
        const std::string message = Thrown(ErrorCode::kDamaged, [&] { got = Everything(packed.path()); });
        const bool named = message.find(name) != std::string::npos;
        REQUIRE((named || (!cut && got == expected)));
        refused += named;
        ++tried;
      }
    }
    CHECK(refused > tried * 0.8);
    Spit(path, intact);
  }
}

TEST_CASE("damage stops the reader at its batch, says where, and can be tried again") {
  const TestDataset packed;
  const std::string shard = packed.path() + "/shard-000001.tar.zst";
  Options options = Quiet(1);
  options.shuffle = false;
  Flip(shard, 300);
  Reader reader(packed.Open(), options);
  Batches batches = reader.Epoch(0);
  int delivered = 0;
  const std::string message = Thrown(ErrorCode::kDamaged, [&] {
    while (batches.Next()) ++delivered;
  });
  CHECK(delivered > 0);
  CHECK_CONTAINS(message.c_str(), absl::StrFormat("sample %d from %s: bytes 0 to ", delivered, shard));
  CHECK_CONTAINS(message.c_str(), "restore the file");
  Flip(shard, 300);
  CHECK(std::ssize(ReadAll(batches)) == 60 - delivered);
}

TEST_CASE("bad samples are replaced within the budget, the same way each time") {
  const TestDataset packed;
  Flip(packed.path() + "/shard-000000.tar.zst", 300);
  const std::string cut = packed.path() + "/shard-000001.tar.zst";
  std::filesystem::resize_file(cut, std::filesystem::file_size(cut) - 1000);
  Options options = Quiet(10);
  options.recipe = Recipe::Train(8);
  options.max_bad_samples = 10;
  int logged = 0;
  options.log = [&](const std::string& line) {
    logged += line.find("replaced bad sample") != std::string::npos;
  };
  Reader reader(packed.Open(), options);
  std::vector<Seen> batches;
  std::set<int64_t> bad;
  for (const Batch& batch : reader.Epoch(0)) {
    batches.push_back(See(batch));
    for (const BadSample& sample : batch.bad_samples()) bad.insert(sample.id);
  }
  CHECK(batches.size() == 6);
  CHECK(bad.size() >= 2);
  CHECK(bad.size() <= 4);
  CHECK(reader.stats().bad_samples == std::ssize(bad));
  CHECK(logged == std::ssize(bad));
  const std::vector<int64_t> ids = SortedIds(batches);
  for (const int64_t id : Iota(60)) CHECK(std::binary_search(ids.begin(), ids.end(), id) != bad.contains(id));
  options.threads = 5;
  CHECK((ReadAll(Reader(packed.Open(), options).Epoch(0)) == batches));

  options.max_bad_samples = bad.size() - 1;
  CHECK_CONTAINS(Thrown(ErrorCode::kDamaged, [&] { ReadAll(Reader(packed.Open(), options).Epoch(0)); }),
                 "allowed");
}

TEST_CASE("a trainer that waits long is told why") {
  const TestDataset packed;
  const std::string shard = packed.path() + "/shard-000001.idx";
  std::filesystem::remove(shard);
  REQUIRE(mkfifo(shard.c_str(), 0600) == 0);  // Opening it hangs.
  Options options = Quiet(60);
  options.warn_after_seconds = 0.2;
  std::string log;
  options.log = [&](const std::string& line) { log += line; };
  Reader reader(Dataset::Open(packed.path(), {.timeout_seconds = 1.5}), options);
  CHECK_CONTAINS(Thrown(ErrorCode::kTimeout, [&] { reader.Epoch(0).Next(); }), "has hung");
  CHECK_CONTAINS(log.c_str(), "rank 0 waited for batches");
  CHECK_CONTAINS(log.c_str(), "limited by storage");
}

TEST_CASE("a missing shard is no bad sample") {
  const TestDataset packed;
  std::filesystem::remove(packed.path() + "/shard-000001.tar.zst");
  Options options = Quiet(10);
  options.max_bad_samples = 1000;
  CHECK_CONTAINS(Thrown(ErrorCode::kNotFound, [&] { ReadAll(Reader(packed.Open(), options).Epoch(0)); }),
                 "shard-000001");
}

}  // namespace
}  // namespace shardpack::testing
