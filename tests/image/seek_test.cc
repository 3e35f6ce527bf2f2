#include <cmath>
#include <cstring>
#include <filesystem>

#include "common/image/codec.h"
#include "common/image/seek/pixel_kernels.h"
#include "common/image/seek/recorder.h"
#include "common/image/seek/seek_decoder.h"
#include "hwy/targets.h"
#include "tests/image/pictures.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

// Noise of a random strength over waves, so that blocks range from empty to full.
Picture Scene(int width, int height, std::mt19937& random) {
  Picture picture(width, height);
  const int noise = 1 << Between(random, 0, 9), period = Between(random, 2, 60);
  for (int y = 0; y < height; ++y) {
    for (int i = 0; i < 3 * width; ++i) {
      const double wave = 128 + 150 * std::sin((i / 3.0 + y * (i % 3)) / period);
      picture.at(0, y)[i] = std::clamp<int>(wave + Between(random, -noise, noise) / 2.0, 0, 255);
    }
  }
  return picture;
}

std::string SomeJpeg(int width, int height, std::mt19937& random) {
  const int across = Between(random, 1, 2);
  return MakeJpeg(
      Scene(width, height, random),
      {.luma_across = across,
       .luma_down = Between(random, 1, across),
       .colours = Between(random, 0, 4) == 0 ? JpegStyle::Colours::kGrey : JpegStyle::Colours::kYCbCr,
       .quality = Between(random, 0, 3) == 0 ? 100 : Between(random, 3, 99),
       .fitted_codes = Between(random, 0, 1) == 0});
}

struct Decoders {
  // Whether every path of this machine gives libjpeg-turbo's pixels.
  bool Agree(const std::string& file, const std::string& record, const Box& box) {
    Must(libjpeg.Open(file));
    const RgbView expected = Must(libjpeg.Decode(box));
    int paths = 0, wrong = 0;
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      if (!HasPixelKernels()) continue;
      ++paths;
      int y = 0;
      ours.Decode(file, record, box, [&](const RgbView& strip) {
        for (int i = 0; i < strip.height; ++i)
          wrong += std::memcmp(strip.row(i), expected.row(y++), size_t{3} * box.width) != 0;
      });
      wrong += y != box.height;
    }
    hwy::SetSupportedTargetsForTest(0);
    return paths > 0 && wrong == 0;
  }

  ImageDecoder libjpeg;
  SeekDecoder ours;
  SeekRecorder recorder;
};

TEST_CASE("seeking gives libjpeg-turbo's pixels for any sampling, quality, size, spacing and crop") {
  const auto decoders = std::make_unique<Decoders>();
  for (uint32_t seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    const int width = Between(random, 16, seed % 10 == 0 ? 700 : 90),
              height = Between(random, 16, seed % 10 == 1 ? 700 : 90);
    const std::string file = SomeJpeg(width, height, random);
    std::string record;
    for (double share = 0.002 * Between(random, 1, 50); record.empty(); share *= 1.5) {
      record = decoders->recorder.Record(file, share).value();
    }
    for (const Box& box :
         {Box{0, 0, width, height}, Box{width - 1, height - 1, 1, 1}, RandomBox(width, height, random),
          RandomBox(width, height, random), RandomBox(width, height, random)}) {
      CAPTURE(seed, width, height, box.x, box.y, box.width, box.height);
      REQUIRE(decoders->Agree(file, record, box));
    }
  }
}

TEST_CASE("seeking gives libjpeg-turbo's pixels on real files, for under 2% of their bytes") {
  if (RealDataDir().empty()) SKIP_BECAUSE("SHARDPACK_TEST_DATA names no folder of real images");
  const auto decoders = std::make_unique<Decoders>();
  int with_points = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(RealDataDir())) {
    const std::string file = entry.is_regular_file() ? Slurp(entry.path()) : "";
    const auto image = decoders->libjpeg.Open(file);
    const std::string record = image.ok() ? decoders->recorder.Record(file).value_or("") : "";
    if (record.empty()) continue;
    ++with_points;
    std::mt19937 random(file.size());
    CAPTURE(entry.path());
    CHECK(record.size() < 0.02 * file.size());
    CHECK(decoders->Agree(file, record, {0, 0, image->width, image->height}));
    CHECK(decoders->Agree(file, record, RandomBox(image->width, image->height, random)));
  }
  CHECK(with_points > 0);
}

TEST_CASE("other kinds of JPEG are left to libjpeg") {
  std::mt19937 random(0);
  const Picture picture = Scene(64, 64, random);
  const auto recorder = std::make_unique<SeekRecorder>();
  CHECK(recorder->Record(MakeJpeg(picture)));
  for (const JpegStyle& style : {JpegStyle{.luma_across = 1},
                                 {.luma_across = 4, .luma_down = 1},
                                 {.luma_across = 1, .luma_down = 1, .colours = JpegStyle::Colours::kRgb},
                                 {.colours = JpegStyle::Colours::kCmyk},
                                 {.scans = JpegStyle::Scans::kProgressive},
                                 {.scans = JpegStyle::Scans::kPerChannel},
                                 {.arithmetic = true},
                                 {.restart_interval = 2}}) {
    CHECK(!recorder->Record(MakeJpeg(picture, style)));
  }
}

TEST_CASE("a changed file that the recorder passes is one that libjpeg passes, with the same pixels") {
  const auto decoders = std::make_unique<Decoders>();
  int passed = 0;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const std::string intact = SomeJpeg(40, 24, random);
    for (int trial = 0; trial < 100; ++trial) {
      std::string file = intact;
      file[random() % file.size()] ^= static_cast<char>(1 << random() % 8);
      const auto image = decoders->libjpeg.Open(file);
      const std::optional<std::string> record =
          image.ok() ? decoders->recorder.Record(file, 1) : std::nullopt;
      if (!record) continue;
      CAPTURE(seed, trial);
      ++passed;
      REQUIRE_OK(decoders->libjpeg.Check());
      REQUIRE(decoders->Agree(file, *record, {0, 0, image->width, image->height}));
    }
    CHECK(!decoders->recorder.Record(intact.substr(0, intact.size() - Between(random, 1, 20))));
  }
  CHECK(passed > 1000);
}

TEST_CASE("wrong streams and records end, and leave no trace in the next image") {
  const auto decoders = std::make_unique<Decoders>();
  int decoded = 0;
  for (uint32_t seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const std::string intact = SomeJpeg(150, 40, random), good = decoders->recorder.Record(intact, 1).value();
    for (int trial = 0; trial < 50; ++trial) {
      std::string file = intact, record = good;
      for (int changes = Between(random, 1, 6); changes > 0; --changes) {
        std::string& victim = random() % 4 == 0 ? record : file;
        victim[random() % victim.size()] = static_cast<char>(random());
      }
      decoded += decoders->ours.Decode(file, record, RandomBox(150, 40, random), [](const RgbView&) {});
    }
    REQUIRE(decoders->Agree(intact, good, {0, 0, 150, 40}));
  }
  CHECK(decoded > 200);
}

}  // namespace
}  // namespace shardpack::testing
