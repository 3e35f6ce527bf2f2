#include <archive.h>
#include <archive_entry.h>

#include <filesystem>

#include "common/codec/codec.h"
#include "packer/job/pack.h"
#include "tests/reader/batch/batch_samples.h"
#include "tests/support/datasets.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using shardread::DecodeOn;
using shardread::Options;
using shardread::Reader;
using shardread::Recipe;
namespace steps = shardread::steps;

Recipe SeveralViews() {
  const shardread::View large{
      {steps::RandomResizedCrop{
           .size = 160, .scale = {0.3, 1}, .interpolation = shardread::Interpolation::kRandom},
       steps::RandomHorizontalFlip()}};
  const shardread::View small{{steps::RandomVerticalFlip(), steps::RandomResizedCrop{64, {0.05, 0.3}}}};
  return {.views = {large, small, small}, .erasing = shardread::Erasing()};
}

// Returns the statistics of the reader that ran the kernels.
shardread::Stats CompareDecoders(const shardread::Source& source, Options options) {
  options.last = shardread::Last::kExact;
  options.planned_epochs = 1;
  Reader on_cpu(source, options);
  options.decode = DecodeOn::kCudaOnHost;
  Reader on_kernels(source, options);
  shardread::Batches batches = on_kernels.Epoch(0);
  for (const shardread::Batch& expected : on_cpu.Epoch(0)) {
    CAPTURE(expected.ids());
    CHECK((See(batches.Next().value()) == See(expected)));
  }
  CHECK(on_cpu.stats().fallback_samples == 0);
  return on_kernels.stats();
}

// Every image that we can decode, those in tars included.
class RealImages {
 public:
  RealImages() {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(RealDataDir())) {
      if (entry.is_regular_file() && !Add(Slurp(entry.path()))) AddMembers(entry.path());
    }
    PackOptions options;
    options.input.roots = {folder_ / "source"};
    options.output = folder_ / "dataset";
    REQUIRE_OK(Pack(options));
  }

  // Each recipe meets every format, and each such pair gets every `stride`th image.
  void Compare(int stride) const {
    int64_t pairs = 0, samples = 0, fallbacks = 0;
    for (const Recipe& recipe : {Recipe::Train(), Recipe::Eval(), SeveralViews()}) {
      for (const TensorFormat& format : EveryFormat(1, 1)) {
        shardread::Source source = shardread::Dataset::Open(folder_ / "dataset");
        source.ids.emplace();
        for (int64_t id = pairs++ % stride; id < count_; id += stride) source.ids->push_back(id);
        Options options = Quiet(16);
        options.recipe = recipe;
        options.dtype = format.dtype;
        options.layout = format.layout;
        CAPTURE(recipe.views.size(), recipe.evaluation, options.dtype, options.layout);
        const shardread::Stats stats = CompareDecoders(source, options);
        samples += stats.samples;
        fallbacks += stats.fallback_samples;
      }
    }
    std::printf("%d images: %ld comparisons, of which the CPU decoded %ld\n", count_, samples, fallbacks);
    CHECK(samples == count_ * pairs / stride);
    CHECK((fallbacks > 0 && fallbacks < samples));
  }

 private:
  bool Add(const std::string& file) {
    const absl::StatusOr<ImageInfo> image = decoder_.Open(file);
    if (!image.ok() || !decoder_.Check().ok()) return false;
    Spit(folder_ / absl::StrFormat("source/all/%d.%s", count_++, image->extension), file);
    return true;
  }

  void AddMembers(const std::string& path) {
    const std::unique_ptr<archive, int (*)(archive*)> tar(archive_read_new(), archive_read_free);
    archive_read_support_filter_all(tar.get());
    archive_read_support_format_tar(tar.get());
    if (archive_read_open_filename(tar.get(), path.c_str(), 1 << 16) != ARCHIVE_OK) return;
    for (archive_entry* entry = nullptr; archive_read_next_header(tar.get(), &entry) == ARCHIVE_OK;) {
      std::string member(archive_entry_size(entry), '\0');
      if (archive_read_data(tar.get(), member.data(), member.size()) > 0) Add(member);
    }
  }

  TempDir folder_;
  ImageDecoder decoder_;
  int count_ = 0;
};

TEST_CASE("the kernels give the CPU's batches for real images") {
  if (RealDataDir().empty()) SKIP_BECAUSE("SHARDPACK_TEST_DATA names no folder of real images");
  RealImages().Compare(24);
}

TEST_CASE("the kernels give the CPU's batches for each real image in every format", "[.thorough]") {
  RealImages().Compare(1);
}

TEST_CASE(
    "an image that is smaller than its crop is padded on the CPU, beside those that the kernels decode") {
  const TestDataset packed({.class_sizes = {30}, .side = 100});
  Options options = Quiet(7);
  options.recipe.views = {{{steps::CenterCrop{103}}}};
  const shardread::Stats stats = CompareDecoders(packed.Open(), options);
  CHECK((stats.fallback_samples > 0 && stats.fallback_samples < 30));
  CHECK(stats.seek_point_samples == 30);
}

TEST_CASE("a recipe that the GPU cannot do says so once, and gives the same batches") {
  Recipe mixing = Recipe::Train(16), padding, twice = Recipe::Train(16);
  mixing.mixup.emplace();
  padding.views = {{{steps::RandomCrop{16, 4}}}};
  twice.views[0].steps.emplace_back(steps::ResizeTo{8});
  const TestDataset packed({.class_sizes = {4, 4}, .side = 100});
  for (const auto& [recipe, part] : {std::pair(Recipe::Deit(16), "RandAugment"),
                                     {mixing, "Mixup"},
                                     {padding, "RandomCrop with padding"},
                                     {twice, "two resizes"}}) {
    Options options = Quiet(4);
    options.recipe = recipe;
    CHECK(CompareDecoders(packed.Open(), options).fallback_samples == 8);

    std::vector<std::string> lines;
    options.log = [&](const std::string& line) {
      if (line.starts_with("the GPU cannot")) lines.push_back(line);
    };
    options.decode = DecodeOn::kCudaOnHost;
    Reader reader(packed.Open(), options);
    for (const int epoch : {0, 5, 2}) ReadAll(reader.Epoch(epoch));
    REQUIRE(lines.size() == 1);
    CHECK_CONTAINS(lines[0], part);
  }
}

TEST_CASE("a reader says once that most of its images have no seek points") {
  const int side = GENERATE(16, 100);
  const TestDataset packed({.class_sizes = {60}, .side = side});
  Options options = Quiet(4);
  options.recipe = Recipe::Train(8);
  options.decode = DecodeOn::kCudaOnHost;
  int warnings = 0;
  options.log = [&](const std::string& line) { warnings += line.starts_with("the CPU has to decode most"); };
  ReadAll(Reader(packed.Open(), options).Epoch(0));
  CHECK(warnings == (side == 16));
}

TEST_CASE("a recipe may change to and from the GPU within an epoch") {
  const TestDataset packed({.class_sizes = {24}, .side = 100});
  Options options = Quiet(4);
  options.recipe = Recipe::Train(16);
  Reader on_cpu(packed.Open(), options);
  options.decode = DecodeOn::kCudaOnHost;
  Reader on_kernels(packed.Open(), options);
  shardread::Batches expected = on_cpu.Epoch(0), batches = on_kernels.Epoch(0);
  for (const Recipe& recipe :
       {Recipe::Train(16), Recipe::Timm(16), Recipe::Train(16), Recipe::Train(40), SeveralViews()}) {
    on_cpu.SetRecipe(recipe);
    on_kernels.SetRecipe(recipe);
    CHECK((See(batches.Next().value()) == See(expected.Next().value())));
  }
}

TEST_CASE("a place to decode that does not suit the other options is refused") {
  const TestDataset packed;
  const auto refusal = [&](DecodeOn decode, shardread::Device device, const Recipe& recipe) {
    Options options = Quiet(4);
    options.decode = decode;
    options.device = device;
    options.recipe = recipe;
    return Thrown(shardread::ErrorCode::kInvalidArgument, [&] { return Reader(packed.Open(), options); });
  };
  CHECK_CONTAINS(refusal(DecodeOn::kCuda, shardread::Device::kCpu, Recipe::Train()),
                 "set the device to cuda");
  CHECK_CONTAINS(refusal(DecodeOn::kCudaOnHost, shardread::Device::kCuda, Recipe::Train()), "uses no GPU");
  CHECK_CONTAINS(refusal(DecodeOn::kCudaOnHost, shardread::Device::kCpu, Recipe::None()), "choose a recipe");
}

}  // namespace
}  // namespace shardpack::testing
