#include <bit>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <map>
#include <stdexcept>

#include "common/base/text.h"
#include "common/codec/codec.h"
#include "common/codec/encode.h"
#include "common/codec/jpeg_rewrite.h"
#include "common/codec/seek_points/decoder_path.h"
#include "common/codec/seek_points/decoder_race.h"
#include "common/codec/seek_points/pixel_kernels.h"
#include "common/codec/seek_points/recorder.h"
#include "common/codec/seek_points/seek_point_decoder.h"
#include "hwy/targets.h"
#include "tests/support/files.h"
#include "tests/support/pictures.h"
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

JpegStyle SomeStyle(std::mt19937& random) {
  JpegStyle style{
      .colours = Between(random, 0, 4) == 0 ? JpegStyle::Colours::kGrey : JpegStyle::Colours::kYCbCr,
      .restart_interval = random() % 2 == 0 ? 0 : Between(random, 1, 1 << Between(random, 0, 6)),
      .quality = Between(random, 0, 3) == 0 ? 100 : Between(random, 3, 99),
      .fitted_codes = Between(random, 0, 1) == 0};
  const auto factor = [&](int most) { return std::min(1 << random() % 3, most); };
  const bool is_usual = random() % 2 == 0;
  do {
    style.luma_across = factor(is_usual ? 2 : 4), style.luma_down = factor(is_usual ? style.luma_across : 4);
    if (is_usual) break;
    style.blue_across = factor(style.luma_across), style.blue_down = factor(style.luma_down);
    style.red_across = factor(style.luma_across), style.red_down = factor(style.luma_down);
  } while (style.luma_across * style.luma_down + style.blue_across * style.blue_down +
               style.red_across * style.red_down >
           kMaxMcuBlocks);
  return style;
}

std::string SomeJpeg(int width, int height, std::mt19937& random) {
  const JpegStyle style = SomeStyle(random);
  return MakeJpeg(Scene(width, height, random), style);
}

// A Huffman code such as no encoder would choose: long codes only, or those after six short ones.
struct OddCode {
  OddCode(std::vector<int> symbols, std::mt19937& random) {
    const bool has_short = random() % 2 == 0;
    const int shortest = Between(random, has_short ? 14 : 8, 16);
    std::multimap<int, int> by_length;
    for (int i = 0; i < std::ssize(symbols); ++i) {
      std::swap(symbols[i], symbols[Between(random, i, symbols.size() - 1)]);
      by_length.emplace(has_short && i < 6 ? i + 1 : Between(random, shortest, 16), symbols[i]);
    }
    int next = 0;
    for (const auto& [length, symbol] : by_length) {
      ++table[length - 1];
      table += static_cast<char>(symbol);
      codes[symbol] = {next >> (16 - length), length};
      next += 1 << (16 - length);
    }
  }

  std::string table = std::string(16, '\0');  // As in DHT.
  std::map<int, std::pair<int, int>> codes;   // Each symbol's code and its length.
};

struct ScanWriter {
  void Bits(int bits, int count) {
    pending = pending << count | (bits & ((1 << count) - 1));
    for (pending_bits += count; pending_bits >= 8; pending_bits -= 8) {
      bytes += static_cast<char>(pending >> (pending_bits - 8));
      if (bytes.back() == '\xFF') bytes += '\0';
    }
  }

  void Symbol(const OddCode& code, int run, int value) {
    const int size = std::bit_width<unsigned>(std::abs(value));
    const auto [bits, length] = code.codes.at(16 * run + size);
    Bits(bits, length);
    Bits(value - (value < 0), size);
  }

  std::string bytes;
  uint32_t pending = 0;
  int pending_bits = 0;
};

// Random coefficients under odd codes, with symbols of up to 27 bits.
std::string JpegWithLongSymbols(int width, int height, std::mt19937& random) {
  const int across = Between(random, 1, 2);
  std::string file =
      MakeJpeg(Picture(width, height), {.luma_across = across, .luma_down = Between(random, 1, across)});
  const BaselineJpeg jpeg = BaselineJpeg::Parse(file).value();
  std::vector<int> ac_symbols = {0x00, 0xF0};
  for (int i = 0; i < 160; ++i) ac_symbols.push_back(i / 10 * 16 + i % 10 + 1);

  // Each component gets codes of its own.
  std::vector<OddCode> codes;
  std::string tables;
  for (int i = 0; i < 6; ++i) {
    codes.emplace_back(i % 2 == 0 ? std::vector{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11} : ac_symbols, random);
    tables += std::string{'\xFF', '\xC4', 0, static_cast<char>(3 + codes[i].table.size()),
                          static_cast<char>(i % 2 * 16 + i / 2)} +
              codes[i].table;
  }
  const std::string scan_header("\xFF\xDA\0\x0C\3\1\x00\2\x11\3\x22\0\x3F\0", 14);
  file.resize(file.size() - jpeg.scan.size() - scan_header.size());

  ScanWriter scan;
  std::array<int, 3> predictors{};
  for (int block = 0; block < jpeg.mcus_across() * jpeg.mcus_down() * jpeg.mcu_blocks(); ++block) {
    const int i = std::max(block % jpeg.mcu_blocks() + 3 - jpeg.mcu_blocks(), 0);
    const int dc = Between(random, -1000, 1000), longest_run = 1 << Between(random, 0, 6);
    scan.Symbol(codes[2 * i], 0, dc - std::exchange(predictors[i], dc));
    // More than two large coefficients would be too much for the recorder.
    for (int index = 0, large = 0; index < kBlockSize - 1;) {
      int run = Between(random, 0, longest_run - 1);
      if ((index += run + 1) >= kBlockSize) {
        scan.Symbol(codes[2 * i + 1], 0, 0);
        break;
      }
      for (; run > 15; run -= 16) scan.Symbol(codes[2 * i + 1], 15, 0);
      const int magnitude = Between(random, 1, random() % 4 == 0 && large++ < 2 ? 1023 : 1 << random() % 6);
      scan.Symbol(codes[2 * i + 1], run, random() % 2 == 0 ? magnitude : -magnitude);
    }
  }
  scan.Bits(-1, -scan.pending_bits & 7);
  return file + tables + scan_header + scan.bytes + "\xFF\xD9";
}

// Calls `run` with each vector unit of this machine, and each kind of segment decoder that it can run. Under
// an emulator that takes long, so SHARDPACK_DECODER may name a single path.
void OnEveryPath(const std::function<void(const std::string& name)>& run) {
  static const std::vector<int64_t> targets = [] {
    const bool named = Must(ChooseDecoderPath()) == DecoderPath::kSeekPoints;
    std::vector<int64_t> best_first = hwy::SupportedAndGeneratedTargets();
    if (named) best_first.resize(1);
    return best_first;
  }();
  int paths = 0;
  for (const int64_t target : targets) {
    hwy::SetSupportedTargetsForTest(target);
    for (const DecoderKind kind : {DecoderKind::kScalar, DecoderKind::kVector}) {
      if (VectorBytes() < (kind == DecoderKind::kVector ? 32 : 16)) continue;
      ForceDecoderKind(kind);
      run(hwy::TargetName(target) + std::string(kind == DecoderKind::kVector ? ", vector decoder" : ""));
      ++paths;
    }
  }
  hwy::SetSupportedTargetsForTest(0);
  ForceDecoderKind(std::nullopt);
  if (paths == 0) FAIL("this processor has no vector unit");
}

struct Decoders {
  // Whether every path of this machine gives libjpeg-turbo's pixels.
  bool Agree(const std::string& file, const std::string& record, const Box& box) {
    Must(libjpeg.Open(file));
    const RgbView expected = Must(libjpeg.Decode(box));
    bool agree = true;
    OnEveryPath([&](const std::string& name) {
      if (Gives(expected, file, record, box)) return;
      UNSCOPED_INFO("differs on " << name);
      agree = false;
    });
    return agree;
  }

  bool Gives(const RgbView& expected, const std::string& file, const std::string& record, const Box& box) {
    int y = 0, wrong = 0;
    ours.Decode(file, record, box, [&](const RgbView& strip) {
      for (int i = 0; i < strip.height; ++i)
        wrong += std::memcmp(strip.row(i), expected.row(y++), size_t{3} * box.width) != 0;
    });
    return wrong == 0 && y == box.height;
  }

  ImageDecoder libjpeg;
  SeekPointDecoder ours;
  SeekPointRecorder recorder;
};

TEST_CASE(
    "seeking gives libjpeg-turbo's pixels for any sampling, restarts, quality, size, spacing and crop") {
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

TEST_CASE("seeking gives libjpeg-turbo's pixels for long codes and long symbols") {
  const auto decoders = std::make_unique<Decoders>();
  for (uint32_t seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const int width = Between(random, 16, 200), height = Between(random, 16, 150);
    const std::string file = JpegWithLongSymbols(width, height, random);
    const std::string record = decoders->recorder.Record(file, 0.02 * Between(random, 1, 4)).value();
    CAPTURE(seed);
    REQUIRE(decoders->Agree(file, record, {0, 0, width, height}));
    REQUIRE(decoders->Agree(file, record, RandomBox(width, height, random)));
  }
}

TEST_CASE("seeking gives libjpeg-turbo's pixels when one segment outlasts many rows") {
  std::mt19937 random(0);
  Picture picture(64, 2000);
  for (const int y : {0, 700, 1990}) std::generate_n(picture.at(0, y), 3 * 64 * 8, std::ref(random));
  const auto decoders = std::make_unique<Decoders>();
  for (const int sampling : {1, 2}) {
    const std::string file = MakeJpeg(picture, {.luma_across = sampling, .luma_down = sampling});
    CHECK(decoders->Agree(file, decoders->recorder.Record(file, 1).value(), picture.box()));
  }
}

TEST_CASE("a decoder that chooses its own kind gives libjpeg-turbo's pixels before and after the choice") {
  std::mt19937 random(0);
  const auto decoders = std::make_unique<Decoders>();
  for (int image = 0; image <= 2 * DecoderRace::kHeatsToWin; ++image) {
    const std::string file = SomeJpeg(256, 256, random);
    const Box box = {image, image, 240, 240};
    Must(decoders->libjpeg.Open(file));
    CHECK(decoders->Gives(Must(decoders->libjpeg.Decode(box)), file,
                          decoders->recorder.Record(file, 1).value(), box));
  }
}

// Runs a race to its end. `time` gets the heat's number, the kind, and whether it goes first.
DecoderKind Winner(const std::function<double(int, DecoderKind, bool)>& time) {
  DecoderRace race;
  for (int heat = 0; !race.winner(); ++heat) {
    REQUIRE(heat < 2 * DecoderRace::kHeatsToWin - 1);
    bool first = true;
    race.RunHeat([&](DecoderKind kind) {
      return std::chrono::nanoseconds(std::lround(1e5 * time(heat, kind, std::exchange(first, false))));
    });
  }
  return *race.winner();
}

TEST_CASE("the faster segment decoder wins the race, whatever the images, the cache and other processes do") {
  for (const DecoderKind faster : {DecoderKind::kScalar, DecoderKind::kVector}) {
    const auto cost = [&](DecoderKind kind) { return kind == faster ? 1 : 1.1; };
    CHECK(Winner([&](int, DecoderKind kind, bool) { return cost(kind); }) == faster);
    // Images that shrink fast.
    CHECK(Winner([&](int heat, DecoderKind kind, bool) { return cost(kind) * (4096 >> heat); }) == faster);
    // The faster kind loses its core in each of the first five heats.
    CHECK(Winner([&](int heat, DecoderKind kind, bool) {
            return kind == faster && heat < 5 ? 500 : cost(kind);
          }) == faster);
    // In two images out of three, going first costs more than the kinds differ by.
    CHECK(Winner([&](int heat, DecoderKind kind, bool first) {
            return cost(kind) + (first && heat % 3 != 2);
          }) == faster);
  }
}

TEST_CASE("the scalar decoder wins a race that shows no difference") {
  CHECK(Winner([](int, DecoderKind, bool) { return 0; }) == DecoderKind::kScalar);
  CHECK(Winner([](int, DecoderKind, bool first) { return first ? 2 : 1; }) == DecoderKind::kScalar);
}

TEST_CASE("seeking gives libjpeg-turbo's pixels on real files, for under 2% of their bytes") {
  if (RealDataDir().empty()) SKIP_BECAUSE("SHARDPACK_TEST_DATA names no folder of real images");
  const auto decoders = std::make_unique<Decoders>();
  int with_points = 0, files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(RealDataDir())) {
    if (files++ % ExhaustiveStride() != 0) continue;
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

TEST_CASE("colour follows libjpeg's arithmetic for every pair of chroma values") {
  constexpr int kCount = 256 * 256;
  std::vector<uint8_t> y(kCount), cb(kCount), cr(kCount), expected, rgb(size_t{3} * kCount);
  for (int i = 0; i < kCount; ++i) {
    const int blue = i % 256 - 128, red = i / 256 - 128;
    y[i] = (i + i / 256) % 3 * 127;
    cb[i] = blue + 128;
    cr[i] = red + 128;
    for (const int sum : {91881 * red, -22554 * blue - 46802 * red, 116130 * blue})
      expected.push_back(std::clamp(y[i] + ((sum + 32768) >> 16), 0, 255));
  }
  OnEveryPath([&](const std::string& name) {
    ConvertRow(y.data(), cb.data(), cr.data(), kCount, rgb.data());
    CAPTURE(name);
    CHECK((rgb == expected));
  });
}

TEST_CASE("other colours are left to libjpeg") {
  std::mt19937 random(0);
  const auto recorder = std::make_unique<SeekPointRecorder>();
  for (const auto colours : {JpegStyle::Colours::kRgb, JpegStyle::Colours::kCmyk}) {
    for (const auto scans : {JpegStyle::Scans::kOne, JpegStyle::Scans::kProgressive}) {
      const std::string file = MakeJpeg(Scene(64, 64, random), {1, 1, colours, scans});
      CHECK((!recorder->Record(file) && !RewriteAsSequential(file)));
    }
  }
}

TEST_CASE("a rewritten JPEG has seek points, and the same pixels, metadata and trailing bytes") {
  const auto decoders = std::make_unique<Decoders>();
  for (uint32_t seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    JpegStyle style = SomeStyle(random);
    style.arithmetic = seed % 3 == 0;
    style.fitted_codes = false;
    style.scans = seed % 2 == 0 || style.colours == JpegStyle::Colours::kGrey ? JpegStyle::Scans::kProgressive
                                                                              : JpegStyle::Scans::kPerChannel;
    const Picture picture = Scene(Between(random, 16, 90), Between(random, 16, 90), random);
    const std::string file = WithOrientation(MakeJpeg(picture, style), 6) + "a video";
    CAPTURE(seed);
    CHECK(!decoders->recorder.Record(file));
    const std::string rewritten = RewriteAsSequential(file).value();
    CHECK((rewritten.ends_with("\xFF\xD9"
                               "a video") &&
           !RewriteAsSequential(rewritten)));
    CHECK(Must(decoders->libjpeg.Open(rewritten)).orientation == 6);
    Must(decoders->libjpeg.Open(file));
    CHECK(decoders->Gives(Must(decoders->libjpeg.Decode(picture.box())), rewritten,
                          decoders->recorder.Record(rewritten, 1).value(), picture.box()));
  }
}

TEST_CASE("a progressive JPEG that is unfinished or cut short is not rewritten") {
  std::mt19937 random(0);
  const std::string file = MakeJpeg(Scene(64, 64, random), {.scans = JpegStyle::Scans::kProgressive});
  CHECK(!RewriteAsSequential(file.substr(0, file.rfind("\xFF\xDA")) + "\xFF\xD9"));
  CHECK(!RewriteAsSequential(file.substr(0, file.size() - 30)));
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
    const std::string intact =
        seed % 4 == 0 ? JpegWithLongSymbols(150, 80, random) : SomeJpeg(150, 80, random);
    const std::string good = decoders->recorder.Record(intact, 1).value();
    for (int trial = 0; trial < 50; ++trial) {
      std::string file = intact, record = good;
      for (int changes = Between(random, 1, 6); changes > 0; --changes) {
        std::string& victim = random() % 4 == 0 ? record : file;
        victim[random() % victim.size()] = static_cast<char>(random());
      }
      const Box box = RandomBox(150, 80, random);
      bool any = false;
      OnEveryPath([&](const std::string&) {
        any |= decoders->ours.Decode(file, record, box, [](const RgbView&) {});
      });
      decoded += any;
    }
    REQUIRE(decoders->Agree(intact, good, {0, 0, 150, 80}));
  }
  CHECK(decoded > 200);
}

TEST_CASE("the longest segments end on any bytes, in every slot") {
  const auto decoders = std::make_unique<Decoders>();
  for (uint32_t seed = 0; seed < 6; ++seed) {
    std::mt19937 random(seed);
    const std::string intact = JpegWithLongSymbols(256, 528, random);
    std::string file = intact.substr(0, intact.size() - BaselineJpeg::Parse(intact)->scan.size());
    // Stuffed ones are no code at all, zeros are one code over and over, and no marker stops the rest.
    for (int i = 0; i < 50000; ++i)
      file += {seed % 3 == 0 ? '\xFF' : static_cast<char>(seed % 3 == 1 ? 0 : random() % 255), '\0'};
    const BaselineJpeg jpeg = BaselineJpeg::Parse(file).value();
    SeekPoints made_up{.interval = kMaxSegmentBlocks / jpeg.mcu_blocks()};
    made_up.points.resize(static_cast<size_t>(made_up.PerRow(jpeg)) * jpeg.mcus_down());
    for (size_t i = 0; i < made_up.points.size(); ++i)
      made_up.points[i].bit = 17 * i + (i >= 32 ? 400000 : 0);
    OnEveryPath([&](const std::string&) {
      int rows = 0;
      decoders->ours.Decode(file, made_up.Pack(jpeg), {0, 0, 256, 528},
                            [&](const RgbView& strip) { rows += strip.height; });
      CHECK(rows == 528);
    });
    REQUIRE(decoders->Agree(intact, decoders->recorder.Record(intact).value(), {0, 0, 256, 64}));
  }
}

TEST_CASE("a sink that throws leaves no trace in the next image") {
  std::mt19937 random(0);
  const auto decoders = std::make_unique<Decoders>();
  const std::string file = JpegWithLongSymbols(200, 700, random);
  const std::string record = decoders->recorder.Record(file, 1).value();
  OnEveryPath([&](const std::string&) {
    CHECK_THROWS(decoders->ours.Decode(file, record, {0, 0, 200, 700},
                                       [](const RgbView&) { throw std::runtime_error("full"); }));
  });
  CHECK(decoders->Agree(file, record, {0, 0, 200, 300}));
}

}  // namespace
}  // namespace shardpack::testing
