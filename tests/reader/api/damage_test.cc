#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <random>
#include <set>

#include "absl/strings/str_join.h"
#include "common/base/descriptor.h"
#include "common/base/text.h"
#include "common/codec/encode.h"
#include "packer/job/adopt/adopt.h"
#include "packer/tar/tar_writer.h"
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

std::string NoiseJpeg(int side) {
  std::mt19937 random(side);
  std::vector<uint8_t> pixels(size_t{3} * side * side + kImageSlack);
  std::generate(pixels.begin(), pixels.end(), std::ref(random));
  return Must(EncodeJpeg({pixels.data(), side, side, size_t{3} * side}, 90));
}

// The first is just large enough to get seek points.
std::vector<std::string> TwoImages() { return {NoiseJpeg(48), NoiseJpeg(8)}; }

void PackTwoImages(const TempDir& folder, Compression compression) {
  for (const std::string& image : TwoImages())
    Spit(folder / absl::StrFormat("source/%d/image.jpg", image.size()), image);
  REQUIRE_OK(Pack(
      {.input = {.roots = {folder / "source"}}, .output = folder / "dataset", .compression = compression}));
}

void AdoptTwoImages(const TempDir& folder) {
  std::string tar;
  int label = 0;
  for (const std::string& image : TwoImages()) {
    const std::string name = std::to_string(label++);
    const FieldData fields[] = {{"cls", name}, {"jpg", image}};
    tar += Must(WriteTarSample(name, fields, {})).tar;
  }
  Spit(folder / "dataset/theirs.tar", tar.append(kTarEndBytes, '\0'));
  REQUIRE_OK(Adopt({.tars = {folder / "dataset/theirs.tar"}, .output = folder / "dataset"}));
}

std::string Raw(const Dataset& dataset) {
  std::string all;
  for (int64_t id = 0; id < dataset.size(); ++id) {
    const Sample sample = dataset.Get(id);
    all += dataset.classes().at(sample.label()) + dataset.SourcePath(id);
    for (const std::string& field : sample.fields()) all += field + std::string(sample.field(field));
  }
  return all;
}

std::string Decoded(const Dataset& dataset) {
  Options options = Quiet(2);
  options.planned_epochs = options.threads = 1;
  options.recipe = Recipe::Eval(8, 8);
  options.dtype = DType::kUint8;
  std::string all;
  for (const Seen& batch : ReadAll(Reader(dataset, options).Epoch(0)))
    all += absl::StrJoin(batch.ids, ",") + absl::StrJoin(batch.labels, ",") + batch.pixels;
  return all;
}

// Damages one file of a dataset in every way, and keeps what should not have happened.
class DamageTrial {
 public:
  DamageTrial(const std::string& folder, std::string name)
      : folder_(folder), name_(std::move(name)), opened_(Dataset::Open(folder)) {}

  void Run() {
    const std::string path = JoinPath(folder_, name_), intact = Slurp(path);
    const Descriptor file = Descriptor::Open(path, O_WRONLY);
    for (size_t at = 0; at < intact.size(); at += ExhaustiveStride()) {
      const char flipped = static_cast<char>(intact[at] ^ 1 << at % 8);
      REQUIRE(file.WriteAt(at, {&flipped, 1}));
      Judge("a flip", at);
      REQUIRE(file.WriteAt(at, intact.substr(at, 1)));
    }
    for (size_t length = intact.size(); length-- > 0;) {
      if (length % ExhaustiveStride() != 0) continue;
      REQUIRE(ftruncate(file.get(), length) == 0);
      Judge("a cut", length);
    }
    REQUIRE(file.WriteAt(0, intact));
  }

  std::vector<std::string> faults;
  size_t tried = 0, noticed = 0;

 private:
  void Judge(const char* damage, size_t at) {
    complaints_.clear();
    const auto fault = [&](const char* what) {
      faults.push_back(absl::StrFormat("%s at %d: %s", damage, at, what));
    };
    // False after an error.
    const auto reads = [&](std::string (*read)(const Dataset&), const std::string& expected) {
      try {
        if (read(Open()) != expected) fault("other samples");
        return true;
      } catch (const Error& error) {
        // A manifest may now claim another version. Damage to seek points is only logged.
        const bool fits = error.code() == ErrorCode::kDamaged ||
                          (error.code() == ErrorCode::kUnsupported && name_ == kManifestName);
        const std::string message = error.what();
        if (!fits || message.find(name_) == std::string::npos || name_.ends_with(".seek"))
          fault(error.what());
        complaints_ += message;
        return false;
      }
    };
    // A reader takes long to start, and checks a shard's chunks just as Get does.
    const bool passed = reads(Raw, raw_);
    if (passed || !is_shard() || at % 31 == 0) reads(Decoded, decoded_);
    ++tried;
    noticed += complaints_.find(name_) != std::string::npos;
  }

  bool is_shard() const { return name_.find(".tar") != std::string::npos; }

  Dataset Open() {
    if (is_shard()) return opened_;  // It keeps nothing of a shard.
    OpenOptions options{.log = [&](const std::string& line) { complaints_ += line; }};
    // Without a cache, timing decides whether seek points are read.
    if (name_.ends_with(".seek")) options.cache_folder = cache_.emplace().path();
    return Dataset::Open(folder_, options);
  }

  const std::string folder_, name_;
  const Dataset opened_;
  const std::string raw_ = Raw(opened_), decoded_ = Decoded(opened_);
  std::optional<TempDir> cache_;
  std::string complaints_;
};

void CheckEveryDamage(const TempDir& folder, const std::string& shard) {
  for (const std::string& name : {std::string(kManifestName), shard, IndexName(0), SeekName(0)}) {
    CAPTURE(name);
    DamageTrial trial(folder / "dataset", name);
    trial.Run();
    CAPTURE(trial.faults);
    CHECK(trial.faults.empty());
    // Some bytes, such as the end of a tar, are never read.
    CHECK(trial.noticed > trial.tried * 0.8);
  }
}

TEST_CASE("with zstd, a flip or a cut anywhere gives the same samples or an error that names the file") {
  const TempDir folder;
  PackTwoImages(folder, Compression::kZstd);
  CheckEveryDamage(folder, "shard-000000.tar.zst");
}

TEST_CASE(
    "with plain tars, a flip or a cut anywhere gives the same samples or an error that names the file") {
  const TempDir folder;
  PackTwoImages(folder, Compression::kNone);
  CheckEveryDamage(folder, "shard-000000.tar");
}

TEST_CASE(
    "with adopted tars, a flip or a cut anywhere gives the same samples or an error that names the file") {
  const TempDir folder;
  AdoptTwoImages(folder);
  CheckEveryDamage(folder, "theirs.tar");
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
