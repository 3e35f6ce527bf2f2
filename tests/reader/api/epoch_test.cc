#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <random>

#include "tests/support/datasets.h"
#include "tests/support/eventually.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using namespace shardread;

TEST_CASE("ranks get each sample once in equal steps, whatever the threads") {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const int count = 1 + random() % (seed % 4 == 0 ? 5 : 150), world = 1 + random() % 6,
              batch = 1 + random() % 12;
    const TestDataset packed({{count}, 1000 + random() % 40'000, seed % 2 == 0});
    const Last last = seed % 3 == 0                             ? Last::kPad
                      : seed % 3 == 1 && count >= world * batch ? Last::kDrop
                                                                : Last::kExact;
    std::vector<Seen> all;
    for (int rank = 0; rank < world; ++rank) {
      Options options = Quiet(batch, rank, world);
      options.recipe = Recipe::Train(8);
      options.last = last;
      options.seed = seed;
      options.shuffle_window = seed % 5 * 7;
      options.order = 1 + seed / 20;
      options.threads = 1;
      Reader reader(packed.Open(), options);
      const std::vector<Seen> batches = ReadAll(reader.Epoch(3));
      REQUIRE(std::ssize(batches) == reader.steps());
      REQUIRE(reader.steps() == (last == Last::kDrop ? count / world / batch
                                                     : ((count + world - 1) / world + batch - 1) / batch));
      if (last != Last::kExact) REQUIRE(batches.back().pixels.size() == size_t{4} * batch * 3 * 8 * 8);
      options.threads = 2 + random() % 15;
      REQUIRE((ReadAll(Reader(packed.Open(), options).Epoch(3)) == batches));
      all.insert(all.end(), batches.begin(), batches.end());
    }
    const std::vector<int64_t> ids = SortedIds(all);
    if (last != Last::kDrop) REQUIRE(ids == Iota(count));
    REQUIRE(std::adjacent_find(ids.begin(), ids.end()) == ids.end());
  }
}

TEST_CASE("raw samples and samples by id are the source's bytes, with their labels") {
  const TestDataset packed({.compress = GENERATE(true, false)});
  const Dataset dataset = packed.Open();
  CHECK(dataset.classes() == std::vector<std::string>{"class0", "class1", "class2"});
  int rows = 0;
  for (const Batch& batch : Reader(dataset, Quiet(7)).Epoch(0)) {
    for (int row = 0; row < batch.size(); ++row, ++rows) {
      const std::string path = dataset.SourcePath(batch.ids()[row]);
      CHECK((batch.sample(row).field("jpg") == Slurp(packed.source() + "/" + path)));
      CHECK((dataset.Get(batch.ids()[row]).field("jpg") == batch.sample(row).field("jpg")));
      CHECK(batch.sample(row).field("cls") == std::to_string(batch.labels()[row]));
      CHECK(path.starts_with(dataset.classes()[batch.labels()[row]] + "/"));
    }
  }
  CHECK(rows == 60);
  CHECK(dataset.Get(5, {"cls"}).fields() == std::vector<std::string>{"cls"});
  CHECK_CONTAINS(Thrown(ErrorCode::kNotFound, [&] { dataset.Get(5).field("png"); }), "no field 'png'");
  CHECK_CONTAINS(Thrown(ErrorCode::kInvalidArgument, [&] { dataset.Get(60); }), "0 to 59");
}

TEST_CASE("an epoch is the same however it is reached, and differs from the others") {
  const TestDataset packed;
  Options options = Quiet(8);
  options.recipe = Recipe::Train(8);
  const auto fresh = [&](int epoch) { return ReadAll(Reader(packed.Open(), options).Epoch(epoch)); };
  Reader reader(packed.Open(), options);
  for (const int epoch : {0, 1, 2, 7, 12, 17, 17, 17, 3, 4})
    CHECK((ReadAll(reader.Epoch(epoch)) == fresh(epoch)));
  Batches abandoned = reader.Epoch(5);
  abandoned.Next();
  CHECK((ReadAll(reader.Epoch(6)) == fresh(6)));
  CHECK_CONTAINS(Thrown(ErrorCode::kInvalidArgument, [&] { abandoned.Next(); }), "ended");
  CHECK(fresh(0)[0].ids != fresh(1)[0].ids);
}

TEST_CASE("a sample is augmented alike on any rank, and anew in each epoch") {
  const TestDataset packed;
  const auto images = [&](int world, int epoch) {
    std::map<int64_t, std::string> by_id;
    for (int rank = 0; rank < world; ++rank) {
      Options options = Quiet(1, rank, world);
      options.recipe = Recipe::Train(8);
      for (const Seen& batch : ReadAll(Reader(packed.Open(), options).Epoch(epoch)))
        by_id[batch.ids[0]] = batch.pixels;
    }
    return by_id;
  };
  CHECK((images(1, 0) == images(3, 0)));
  CHECK((images(1, 0)[0] != images(1, 1)[0]));
}

TEST_CASE("the reader runs on into the next epoch, unless told that there is none") {
  const TestDataset packed;
  Options options = Quiet(8);
  Reader reader(packed.Open(), options);
  ReadAll(reader.Epoch(0));
  REQUIRE(Eventually([&] { return reader.stats().fetched_samples >= 120; }));
  CHECK(reader.stats().fetched_samples == 120);

  options.planned_epochs = 1;
  Reader once(packed.Open(), options);
  ReadAll(once.Epoch(0));
  usleep(50'000);
  CHECK(once.stats().fetched_samples == 60);
  CHECK(once.stats().samples == 60);
}

TEST_CASE("a few samples that fill a huge epoch are not dealt all at once") {
  const TestDataset packed({{100}});
  Options options = Quiet(1024);
  options.epoch_samples = 10'000'000;
  options.shuffle_window = 50'000;
  Reader reader(packed.Open(), options);
  Batches batches = reader.Epoch(0);
  int64_t fetched = -1;
  for (batches.Next(); fetched != reader.stats().fetched_samples; usleep(300'000))
    fetched = reader.stats().fetched_samples;
  CHECK(fetched < 1'200'000);
  CHECK(ReadAll(batches, 1200).size() == 1200);
}

TEST_CASE("held batches stay as they were, also after the reader is gone") {
  const TestDataset packed;
  Options options = Quiet(2);
  options.recipe = Recipe::Eval(8);
  std::vector<Batch> held;
  std::vector<Seen> seen;
  for (const Batch& batch : Reader(packed.Open(), options).Epoch(0)) {
    held.push_back(batch);
    seen.push_back(See(batch));
  }
  REQUIRE(held.size() == 30);
  for (size_t i = 0; i < held.size(); ++i) CHECK((See(held[i]) == seen[i]));
  CHECK(seen[1].ids == std::vector<int64_t>{2, 3});
}

TEST_CASE("after a fork, the dataset works and the old reader fails clearly") {
  const TestDataset packed;
  const Dataset dataset = packed.Open();
  std::optional<Reader> reader(std::in_place, dataset, Quiet(4));
  std::optional<Batches> batches = reader->Epoch(0);
  batches->Next();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool refused =
        Thrown(ErrorCode::kInvalidArgument, [&] { batches->Next(); }).find("fork") != std::string::npos;
    batches.reset();
    reader.reset();
    _exit(refused && dataset.Get(3).has("jpg") &&
                  SortedIds(ReadAll(Reader(dataset, Quiet(4)).Epoch(0))) == Iota(60)
              ? 0
              : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(ReadAll(*batches).size() == 14);
}

TEST_CASE("options that cannot work are refused with the reason") {
  const TestDataset packed;
  const auto refusal = [&](const std::function<void(Options&)>& change) {
    Options options = Quiet(8);
    change(options);
    return Thrown(ErrorCode::kInvalidArgument, [&] { const Reader reader(packed.Open(), options); });
  };
  CHECK_CONTAINS(refusal([](Options& o) { o.batch_size = 0; }), "batch size is 0");
  CHECK_CONTAINS(refusal([](Options& o) { o.rank = 1; }), "rank is 1");
  CHECK_CONTAINS(refusal([](Options& o) { o.rank.reset(); }), "both or neither");
  CHECK_CONTAINS(refusal([](Options& o) { o.batch_size = 61, o.last = Last::kDrop; }), "no full batch");
  CHECK_CONTAINS(refusal([](Options& o) { o.recipe = Recipe::Eval(224, -1); }), "-1");
  CHECK_CONTAINS(refusal([](Options& o) { o.recipe = Recipe::Eval(), o.recipe.std[1] = 0; }), "std");
  CHECK_CONTAINS(refusal([](Options& o) { o.fields = {"txt"}; }), "no field 'txt'");
  CHECK_CONTAINS(refusal([](Options& o) { o.world_size = 4, o.nodes = 3; }), "evenly");
  CHECK_CONTAINS(refusal([](Options& o) { o.partitions = 3; }), "multiple of 3");
  CHECK_CONTAINS(refusal([](Options& o) { o.partitions = 4, o.world_size = 3; }), "divides");
  CHECK_CONTAINS(Thrown(ErrorCode::kNotFound, [&] { Dataset::Open(packed.source()); }), "is not a dataset");

  Options options = Quiet(8);
  options.recipe = Recipe::Eval();
  options.device = Device::kCuda;
  options.cuda_device = 999;
  CHECK_CONTAINS(Thrown(ErrorCode::kDevice, [&] { const Reader reader(packed.Open(), options); }), "GPU");
}

TEST_CASE("rank, device, threads and steps are logged once") {
  const TestDataset packed;
  Options options = Quiet(8, 1, 2);
  std::vector<std::string> lines;
  options.log = [&](const std::string& line) { lines.push_back(line); };
  Reader reader(packed.Open(), options);
  for (const int epoch : {0, 1}) ReadAll(reader.Epoch(epoch));
  REQUIRE(lines.size() == 1);
  CHECK_CONTAINS(lines[0], "rank 1 of 2: device cpu, 2 threads, 4 steps of 8");
}

}  // namespace
}  // namespace shardpack::testing
