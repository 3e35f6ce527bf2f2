#include "common/codec/codec.h"

#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <map>
#include <sstream>

#include "common/codec/encode.h"
#include "common/codec/exif.h"
#include "tests/support/files.h"
#include "tests/support/pictures.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using namespace std::string_literals;
using Colours = JpegStyle::Colours;
using Scans = JpegStyle::Scans;

constexpr const char* kStartOfScan = "\xFF\xDA";

absl::Status OpenAndCheck(std::string_view file) {
  ImageDecoder decoder;
  RETURN_IF_ERROR(decoder.Open(file).status());
  return decoder.Check();
}

Picture DecodeAll(std::string_view file) {
  ImageDecoder decoder;
  const ImageInfo info = Must(decoder.Open(file));
  REQUIRE_OK(decoder.Check());
  return Picture(Must(decoder.Decode({0, 0, info.width, info.height})));
}

std::string RgbOf(std::string_view file) {
  const Picture picture = DecodeAll(file);
  return {picture.bytes.begin(), picture.bytes.end() - kImageSlack};
}

// Every other box is tiny, since those meet the special cases at the edges of blocks.
void CheckBoxes(ImageDecoder& decoder, const Picture& whole, int count, std::mt19937& random) {
  for (int round = 0; round < count; ++round) {
    Box box = RandomBox(whole.width, whole.height, random);
    if (round % 2 == 0) box = {box.x, box.y, std::min(box.width, 2), std::min(box.height, 2)};
    CAPTURE(box.x, box.y, box.width, box.height);
    REQUIRE(Difference(Must(decoder.Decode(box)), whole.view().Crop(box)) == 0);
  }
}

std::map<std::string, std::string> LosslessFiles(const Picture& picture) {
  std::map<std::string, std::string> files = {
      {"png", Must(EncodePng(picture.view()))},
      {"png, interlaced", MakeInterlacedPngWithAlpha(picture)},
      {"webp", MakeWebp(picture)},
      {"bmp", MakeBmp(picture)},
      {"ppm", MakePpm(picture, false)},
      {"ppm, text", MakePpm(picture, true)},
      {"tiff", MakeTiff(picture)},
      {"tiff, tiled", MakeTiff(picture, {.tiled = true, .compressed = true, .alpha = true})},
      {"tiff, planar", MakeTiff(picture, {.planar = true, .compressed = true, .sixteen_bits = true})},
      {"tiff, planar tiles", MakeTiff(picture, {.tiled = true, .planar = true, .alpha = true})}};
  if (picture.width * picture.height <= 256) {
    files["gif"] = MakeGif(picture, false);
    files["gif, interlaced"] = MakeGif(picture, true);
  }
  return files;
}

std::map<std::string, std::string> FilesOfEveryKind(std::mt19937& random) {
  const Picture picture = Noise(20, 12, random);
  std::map<std::string, std::string> files = LosslessFiles(picture);
  files["jpg"] = MakeJpeg(picture);
  files["jpg, progressive"] = MakeJpeg(picture, {.scans = Scans::kProgressive});
  files["jpg, arithmetic"] = MakeJpeg(picture, {.arithmetic = true});
  files["jpg, restarts"] = MakeJpeg(picture, {1, 1, Colours::kYcck, Scans::kOne, false, 2});
  files["bmp, runs"] =
      MakeBmp(4, 40, 8, 1, "abc-def-", std::string(80, '\1') + "\0\2\0\x27\0\3\1\0\1\0\0\1"s);
  return files;
}

std::string Segment(char marker, const std::string& payload) {
  const size_t length = payload.size() + 2;
  return std::string{'\xFF', marker, static_cast<char>(length >> 8), static_cast<char>(length)} + payload;
}

// Overwrites bytes of the frame header, counting from its marker.
std::string WithFrameBytes(std::string jpeg, size_t offset, const std::string& bytes) {
  const size_t frame = std::min(jpeg.find("\xFF\xC0"), jpeg.find("\xFF\xC2"));
  return jpeg.replace(frame + offset, bytes.size(), bytes);
}

// Collects what is written to the standard error stream during its life.
class StderrCapture {
 public:
  StderrCapture() { dup2(fileno(file_), STDERR_FILENO); }
  ~StderrCapture() {
    dup2(original_, STDERR_FILENO);
    close(original_);
    std::fclose(file_);
  }
  off_t bytes() const { return lseek(fileno(file_), 0, SEEK_END); }

 private:
  std::FILE* file_ = std::tmpfile();
  int original_ = dup(STDERR_FILENO);
};

TEST_CASE("lossless formats give back their pixels, for any box") {
  std::mt19937 random(1);
  ImageDecoder decoder;
  for (const Picture& picture : {Noise(1, 1, random), Noise(13, 19, random), Noise(50, 37, random)}) {
    for (const auto& [name, file] : LosslessFiles(picture)) {
      CAPTURE(name);
      const ImageInfo info = Must(decoder.Open(file));
      CHECK(info.extension == name.substr(0, name.find(',')));
      CHECK(Box{0, 0, info.width, info.height} == picture.box());
      REQUIRE_OK(decoder.Check());
      CHECK(Difference(Must(decoder.Decode(picture.box())), picture.view()) == 0);
      CheckBoxes(decoder, picture, 10, random);
    }
  }
}

TEST_CASE("a JPEG box equals the same box of the whole image") {
  std::mt19937 random(2);
  ImageDecoder decoder;
  for (const auto& luma :
       {std::pair{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}, {3, 1}, {3, 2}}) {
    for (int round = 0; round < 30; ++round) {
      const bool fits_four_channels = luma.first * luma.second <= 7;
      const JpegStyle style = {luma.first,
                               luma.second,
                               static_cast<Colours>(round % (fits_four_channels ? 5 : 2)),
                               static_cast<Scans>(round % 3),
                               round % 7 == 0,
                               round % 4 == 0 ? 3 : 0};
      const int limit = round % 8 == 7 ? 6 : 100;
      const std::string file =
          MakeJpeg(Noise(Between(random, 1, limit), Between(random, 1, limit), random), style);
      const Picture whole = DecodeAll(file);
      CAPTURE(luma.first, luma.second, round, whole.width, whole.height);
      REQUIRE_OK(decoder.Open(file));
      CheckBoxes(decoder, whole, 24, random);
    }
  }
}

TEST_CASE("boxes are exact in a progressive JPEG that lacks its later scans") {
  std::mt19937 random(3);
  std::string file = MakeJpeg(Noise(90, 70, random), {.scans = Scans::kProgressive});
  ImageDecoder decoder;
  while (file.rfind(kStartOfScan) != file.find(kStartOfScan)) {
    file = file.substr(0, file.rfind(kStartOfScan)) + "\xFF\xD9";
    REQUIRE_OK(decoder.Open(file));
    CheckBoxes(decoder, DecodeAll(file), 20, random);
  }
}

TEST_CASE("JPEG colour spaces become RGB") {
  std::mt19937 random(4);
  const Picture picture = Noise(20, 20, random);
  Picture darkened = picture, grey = picture;
  for (size_t i = 0; i < picture.bytes.size(); ++i) {
    darkened.bytes[i] = picture.bytes[i] * kJpegBlack / 255;
    grey.bytes[i] = picture.bytes[i / 3 * 3];
  }
  const auto error = [](const Picture& source, Colours colours, const Picture& expected) {
    return Difference(DecodeAll(MakeJpeg(source, {1, 1, colours})).view(), expected.view());
  };
  CHECK(error(picture, Colours::kYCbCr, picture) <= 4);
  CHECK(error(picture, Colours::kRgb, picture) <= 1);
  CHECK(error(grey, Colours::kGrey, grey) <= 1);
  CHECK(error(picture, Colours::kCmyk, darkened) <= 1);
  CHECK(error(picture, Colours::kYcck, darkened) <= 3);
}

TEST_CASE("a JPEG without Huffman tables gets the standard ones, not the last image's") {
  std::mt19937 random(5);
  const Picture picture = Noise(30, 30, random);
  const std::string complete = MakeJpeg(picture), other = Must(EncodeJpeg(picture.view(), 20));
  const std::string bare =
      complete.substr(0, complete.find("\xFF\xC4")) + complete.substr(complete.find(kStartOfScan));
  ImageDecoder decoder;
  REQUIRE_OK(decoder.Open(other));
  REQUIRE_OK(decoder.Check());
  REQUIRE_OK(decoder.Open(bare));
  CHECK(Difference(Must(decoder.Decode(picture.box())), DecodeAll(complete).view()) == 0);
}

TEST_CASE("a JPEG without quantisation tables is refused, whatever was decoded before") {
  std::mt19937 random(5);
  const std::string complete = MakeJpeg(Noise(30, 30, random));
  const std::string bare =
      complete.substr(0, complete.find("\xFF\xDB")) + complete.substr(complete.find("\xFF\xC0"));
  ImageDecoder decoder;
  REQUIRE_OK(decoder.Open(complete));
  REQUIRE_OK(decoder.Check());
  REQUIRE_OK(decoder.Open(bare));
  CHECK_FAILS(decoder.Check(), "corrupt");
}

// Reading the environment while the trainer changes it can crash the process.
TEST_CASE("a decoder reads the environment for its first JPEG alone") {
  std::mt19937 random(5);
  const std::string jpeg = MakeJpeg(Noise(300, 300, random), {.scans = Scans::kProgressive});
  ImageDecoder used;
  REQUIRE_OK(used.Open(jpeg));
  setenv("JPEGMEM", "1", 1);  // Too little for a progressive image.
  const absl::Status fresh = OpenAndCheck(jpeg), opened = used.Open(jpeg).status(), checked = used.Check();
  unsetenv("JPEGMEM");
  CHECK(!fresh.ok());
  REQUIRE_OK(opened);
  REQUIRE_OK(checked);
}

TEST_CASE("harmless oddities pass") {
  std::mt19937 random(6);
  const Picture picture = Noise(30, 30, random);
  const std::string jpeg = MakeJpeg(picture), png = Must(EncodePng(picture.view()));
  for (const std::string& odd :
       {jpeg + "trailing data", std::string(jpeg).insert(jpeg.find(kStartOfScan), "stray"),
        std::string(jpeg).insert(jpeg.size() - 2, 40, 'x'),
        std::string(jpeg).replace(jpeg.find("JFIF") + 5, 1, "\7"),
        std::string(jpeg).insert(2, Segment('\xE1', "Exif\0\0MM\0*\xFF\xFF\xFF\xFF"s))}) {
    CHECK(RgbOf(odd) == RgbOf(jpeg));
  }
  CHECK(RgbOf(png.substr(0, png.rfind("IEND") - 4)) == RgbOf(png));
}

TEST_CASE("damage inside the pixel data fails the check, and a decode that meets it") {
  std::mt19937 random(7);
  const Picture picture = Noise(64, 64, random);
  const std::string jpeg = MakeJpeg(picture), restarts = MakeJpeg(picture, {.restart_interval = 1});
  CHECK_FAILS(OpenAndCheck(jpeg.substr(0, jpeg.size() / 2) + "\xFF\xD9"), "the JPEG is corrupt");
  CHECK_FAILS(OpenAndCheck(std::string(restarts).replace(restarts.find("\xFF\xD2"), 2, "\xFF\xD5")),
              "corrupt");
  CHECK_FAILS(OpenAndCheck(jpeg.substr(0, jpeg.size() / 2) + std::string(jpeg.size(), '\0')), "truncated");
  for (std::string file : {Must(EncodePng(picture.view())), MakeTiff(picture, {.compressed = true})}) {
    file[file.size() / 2] ^= 1;
    CHECK_FAILS(OpenAndCheck(file), "corrupt");
  }

  ImageDecoder decoder;
  REQUIRE_OK(decoder.Open(std::string_view(jpeg).substr(0, jpeg.size() * 3 / 4)));
  CHECK_FAILS(decoder.Decode(picture.box()), "the JPEG is truncated");
  const Box top = {0, 0, 64, 8};
  CHECK(Difference(Must(decoder.Decode(top)), DecodeAll(jpeg).view().Crop(top)) == 0);
}

TEST_CASE("a file cut short fails quietly, unless every pixel is still there") {
  std::mt19937 random(8);
  const StderrCapture stderr_capture;
  for (const auto& [name, file] : FilesOfEveryKind(random)) {
    for (size_t size = 0; size < file.size(); size += size + 40 < file.size() ? Between(random, 1, 9) : 1) {
      CAPTURE(name, size, file.size());
      const std::string cut = file.substr(0, size);
      const absl::Status status = OpenAndCheck(cut);
      if (!status.ok()) {
        REQUIRE((Damaged.Matches(status) || Unsupported.Matches(status)));
      } else if (name != "ppm, text" || size + 4 < file.size()) {  // Part of a number is a number.
        REQUIRE(RgbOf(cut) == RgbOf(file));
      }
    }
  }
  CHECK(stderr_capture.bytes() == 0);
}

TEST_CASE("a mutated file fails the check or decodes with any box") {
  std::mt19937 random(9);
  ImageDecoder decoder;
  for (const auto& [name, original] : FilesOfEveryKind(random)) {
    for (int round = 0; round < 300; ++round) {
      CAPTURE(name, round);
      std::string file = original;
      const size_t span = round % 2 == 0 ? 60 : file.size();
      for (int i = 0; i <= round % 3; ++i) file[random() % span] = static_cast<char>(random());
      const absl::StatusOr<ImageInfo> info = decoder.Open(file);
      if (info.ok() && info->width * info->height > 1 << 20) continue;  // Too slow to be worth it.
      const absl::Status status = info.ok() ? decoder.Check() : info.status();
      if (status.ok()) {
        const Picture whole(Must(decoder.Decode({0, 0, info->width, info->height})));
        CheckBoxes(decoder, whole, 2, random);
      } else {
        REQUIRE((Damaged.Matches(status) || Unsupported.Matches(status)));
      }
    }
  }
}

TEST_CASE("what we cannot decode is named") {
  const std::string jpeg = MakeJpeg(Picture(8, 8));
  const std::pair<std::string, const char*> unsupported[] = {
      {"\0\0\0\24ftypheic\0\0\0\0mif1"s, "HEIC"},
      {"\xFF\x0A....", "JPEG XL"},
      {"\0\0\0\x0CjP  \r\n"s, "JPEG 2000"},
      {WithFrameBytes(jpeg, 4, "\x0C"), "12-bit JPEG"},
      {WithFrameBytes(jpeg, 1, "\xC3"), "lossless JPEG"},
      {WithFrameBytes(jpeg, 5, "\x40\x01\x40\x01"), "too large: 16385 x 16385"},
      {"P5 9999999999 9999999999 255 ", "too large"},
      {MakeBmp(1, 1, 24, 4, "", jpeg), "compression 4"}};
  for (const auto& [file, cause] : unsupported) {
    CHECK_FAILS(OpenAndCheck(file), cause);
    CHECK(Unsupported.Matches(OpenAndCheck(file)));
  }
  const std::pair<std::string, const char*> damaged[] = {{"", "the file is empty"},
                                                         {"\n<!DOCTYPE HTML><p>404", "it looks like HTML"},
                                                         {"BMW owners, a list of them", "it looks like text"},
                                                         {"version https://git-lfs", "Git LFS pointer"},
                                                         {std::string(99, '\0'), "only zeros"},
                                                         {"\1\2\3", "starts with 0x010203"}};
  for (const auto& [file, cause] : damaged) {
    CHECK_FAILS(OpenAndCheck(file), cause);
    CHECK(Damaged.Matches(OpenAndCheck(file)));
  }
}

TEST_CASE("a header that promises more than its file can hold is refused on opening") {
  const Picture pixel(1, 1);
  std::string gif = MakeGif(pixel, false);
  gif.replace(gif.find(',') + 5, 4, "\0\x3F\0\x3F"s);
  for (const std::string& file :
       {WithFrameBytes(MakeJpeg(pixel, {.scans = Scans::kProgressive}), 5, "\x3F\0\x3F\0"s), gif,
        MakeBmp(16000, 16000, 24, 0, "", "...."), "P6 16000 16000 255 ..."s}) {
    CHECK_FAILS(ImageDecoder().Open(file), "truncated");
  }
}

TEST_CASE("a JPEG with too many scans is refused") {
  std::string file = MakeJpeg(Picture(8, 8), {.scans = Scans::kProgressive});
  const size_t last = file.rfind(kStartOfScan);
  const std::string scan = file.substr(last, file.size() - 2 - last);
  for (int i = 0; i < kMaxJpegScans; ++i) file.insert(last, scan);
  CHECK_FAILS(OpenAndCheck(file), "more than 500 scans");
}

TEST_CASE("a decoder needs an open image and a box inside it") {
  ImageDecoder decoder;
  const std::string file = MakeJpeg(Picture(8, 8));
  REQUIRE_OK(decoder.Open(file));
  for (const Box& box : {Box{1, 0, 8, 8}, Box{0, 1, 8, 8}, Box{-1, 0, 2, 2}, Box{0, 0, 0, 1}}) {
    CHECK_FAILS(decoder.Decode(box), "not inside");
  }
  CHECK_FAILS(decoder.Open(""), "empty");
  CHECK_FAILS(decoder.Check(), "no image is open");
  CHECK_FAILS(decoder.Decode({0, 0, 1, 1}), "no image is open");
}

TEST_CASE("the EXIF orientation is reported and not applied") {
  std::mt19937 random(10);
  const Picture picture = Noise(9, 5, random);
  const std::string big = "MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0"s;
  const std::string little = "II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\6\0\0\0"s;
  const std::string jpeg = MakeJpeg(picture), png = Must(EncodePng(picture.view()));
  const std::pair<std::string, std::string> plain_and_turned[] = {
      {jpeg, std::string(jpeg).insert(2, Segment('\xE1', std::string(kExifPrefix) + big))},
      {png, std::string(png).insert(png.rfind("IEND") - 4, "\0\0\0\26eXIf"s + little + "\xB7\x4A\xE3\x84"s)},
      {MakeTiff(picture), MakeTiff(picture, {.orientation = 6})}};
  for (const auto& [plain, turned] : plain_and_turned) {
    CHECK(Must(ImageDecoder().Open(plain)).orientation == 1);
    CHECK(Must(ImageDecoder().Open(turned)).orientation == 6);
    CHECK(RgbOf(turned) == RgbOf(plain));
  }
  for (size_t size = 0; size < 20; ++size) CHECK(ExifOrientation(big.substr(0, size)) == 1);
}

TEST_CASE("BMP palettes, runs and masks") {
  const std::string palette = "cba-fed-ihg-";
  CHECK(RgbOf(MakeBmp(2, 2, 1, 0, palette, "\x80...\x40..."s)) == "abcdefdefabc");
  CHECK(RgbOf(MakeBmp(2, -2, 4, 0, palette, "\x21...\x02..."s)) == "ghidefabcghi");
  CHECK(RgbOf(MakeBmp(3, 2, 8, 1, palette, "\0\3\1\2\1\0\0\0\0\2\1\0\1\2\0\1"s)) == "abcghiabcdefghidef");
  CHECK(RgbOf(MakeBmp(3, 1, 4, 2, palette, "\3\x12\0\1"s)) == "defghidef");
  CHECK(RgbOf(MakeBmp(1, 1, 16, 0, "", "\x10\x7C\0\0"s)) == "\xFF\0\x83"s);
  CHECK(RgbOf(MakeBmp(1, 1, 32, 3, "\xFF\0\0\0\0\xFF\0\0\0\0\0\xFF"s, "wxyz")) == "wxz");
}

TEST_CASE("PNM bitmaps are inverted, and other depths are scaled") {
  CHECK(RgbOf("P1 2 1 10") == "\0\0\0\xFF\xFF\xFF"s);
  CHECK(RgbOf("P4 2 1 \x80") == "\0\0\0\xFF\xFF\xFF"s);
  CHECK(RgbOf("P2 2 1 15 1 # one\n 15") == "\x11\x11\x11\xFF\xFF\xFF");
  CHECK(RgbOf("P5 1 1 65535 \x40\x40") == "\x40\x40\x40");
  CHECK_FAILS(OpenAndCheck("P2 1 1 15 16"), "above the maximum");
}

TEST_CASE("a small GIF frame lies on the palette's first colour") {
  std::mt19937 random(11);
  Picture frame = Noise(5, 4, random), screen = DecodeAll(MakeGif(frame, false, 3, 2));
  CHECK(screen.box() == Box{0, 0, 11, 8});
  CHECK(Difference(screen.view().Crop({3, 2, 5, 4}), frame.view()) == 0);
  CHECK(Difference(screen.view().Crop({10, 7, 1, 1}), frame.view().Crop({0, 0, 1, 1})) == 0);
}

TEST_CASE("encoding takes any view, and JPEG follows the quality") {
  Picture ramp(250, 200);
  for (int y = 0; y < ramp.height; ++y) {
    for (int i = 0; i < 3 * ramp.width; ++i) ramp.at(0, y)[i] = static_cast<uint8_t>(i % 3 == 0 ? y : i / 3);
  }
  const RgbView view = ramp.view().Crop({3, 5, 201, 150});
  CHECK(Difference(DecodeAll(Must(EncodePng(view))).view(), view) == 0);
  CHECK(Difference(DecodeAll(Must(EncodeJpeg(view, 95))).view(), view) <= 4);
  std::mt19937 random(12);
  const Picture noise = Noise(300, 300, random);
  const std::string fine = Must(EncodeJpeg(noise.view(), 95));
  REQUIRE_OK(OpenAndCheck(fine));
  CHECK(Must(EncodeJpeg(noise.view(), 30)).size() < fine.size() / 2);
  CHECK_FAILS(EncodeJpeg(view, 0), "from 1 to 100");
  CHECK_FAILS(EncodeJpeg(Picture(70000, 1).view(), 90), "cannot encode");
  CHECK_FAILS(EncodePng({}), "no pixels");
}

double Mean(const RgbView& image, int channel) {
  double sum = 0;
  for (int y = 0; y < image.height; ++y) {
    const uint8_t* row = image.row(y);
    for (int x = 0; x < image.width; ++x) sum += row[3 * x + channel];
  }
  return sum / image.width / image.height;
}

TEST_CASE("real images decode as in Pillow") {
  const std::string folder = RealDataDir();
  if (folder.empty()) SKIP_BECAUSE("SHARDPACK_TEST_DATA names no folder of real images");
  enum Column { kFile, kFormat, kMode, kWidth, kHeight, kMeans, kOrientation = kMeans + 3, kError, kColumns };
  std::mt19937 random(13);
  ImageDecoder decoder;
  std::istringstream table(Slurp(folder + "/expected_images.tsv"));
  std::string line;
  std::getline(table, line);
  while (std::getline(table, line)) {
    CAPTURE(line);
    std::istringstream cells(line);
    std::string row[kColumns];
    for (std::string& cell : row) std::getline(cells, cell, '\t');
    const std::string file = Slurp(folder + "/" + row[kFile]);
    if (row[kFormat].empty()) {
      CHECK(Unsupported.Matches(OpenAndCheck(file)));
      continue;
    }
    const ImageInfo info = Must(decoder.Open(file));
    CHECK(info.width == std::stoi(row[kWidth]));
    CHECK(info.height == std::stoi(row[kHeight]));
    CHECK(info.orientation == (row[kOrientation].empty() ? 1 : std::stoi(row[kOrientation])));
    const Picture whole = DecodeAll(file);
    CheckBoxes(decoder, whole, 6, random);
    for (int channel = 0; channel < 3; ++channel) {
      const double mean = Mean(whole.view(), channel);
      if (row[kMode].starts_with('I')) {  // 16-bit grey, which Pillow clips to white.
        CHECK((mean > 50 && mean < 200));
      } else {
        CHECK(std::abs(mean - std::stod(row[kMeans + channel])) <= 0.0051);
      }
    }
  }
}

}  // namespace
}  // namespace shardpack::testing
