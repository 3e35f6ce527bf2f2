// Every image format, EXIF and masks. The input is a file.
#include <malloc.h>
#include <zlib.h>

#include "common/base/bytes.h"
#include "common/base/hash.h"
#include "common/codec/big_endian.h"
#include "common/codec/codec.h"
#include "common/codec/encode.h"
#include "common/codec/jpeg_rewrite.h"
#include "common/codec/mask.h"
#include "common/codec/png_mask.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/pictures.h"

namespace shardpack::testing {
namespace {

using namespace std::string_literals;

constexpr int64_t kMaxPixels = 1 << 16;
constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1A\n";

std::string BigEndianBytes(uint32_t value) {
  std::string bytes;
  AppendLittle(bytes, __builtin_bswap32(value));
  return bytes;
}

const Bytef* Unsigned(std::string_view bytes) { return reinterpret_cast<const Bytef*>(bytes.data()); }

std::string Chunk(std::string_view type, std::string_view data) {
  const std::string covered = std::string(type).append(data);
  return BigEndianBytes(data.size()) + covered + BigEndianBytes(crc32(0, Unsigned(covered), covered.size()));
}

std::string Deflate(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string out(size, '\0');
  compress2(reinterpret_cast<Bytef*>(out.data()), &size, Unsigned(bytes), bytes.size(), Z_NO_COMPRESSION);
  return out.substr(0, size);
}

// Corrects a PNG's checksums. A chunk of the made-up type IRAW holds rows, and is compressed into an IDAT.
std::string FixPng(std::string_view file) {
  constexpr size_t kFramingBytes = 12;
  if (!file.starts_with(kPngSignature)) return std::string(file);
  std::string fixed(kPngSignature);
  file.remove_prefix(fixed.size());
  while (file.size() >= kFramingBytes && BigEndian(file.substr(0, 4)) <= file.size() - kFramingBytes) {
    const std::string_view type = file.substr(4, 4), data = file.substr(8, BigEndian(file.substr(0, 4)));
    fixed += type == "IRAW" ? Chunk("IDAT", Deflate(data)) : Chunk(type, data);
    file.remove_prefix(kFramingBytes + data.size());
  }
  return fixed.append(file);
}

std::string RawPng(char bits, char colour_type, bool interlaced) {
  constexpr char kPalette = 3;
  // Each byte is a valid filter, so they make rows of any length.
  std::string rows(200, '\0');
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<char>(i * i % 7 % 5);
  return std::string(kPngSignature) +
         Chunk("IHDR", "\0\0\0\5\0\0\0\4"s + bits + colour_type + "\0\0"s + static_cast<char>(interlaced)) +
         (colour_type == kPalette ? Chunk("PLTE", "abcdef") + Chunk("tRNS", "\x80") : "") +
         Chunk("IRAW", rows) + Chunk("IEND", "");
}

void AddJpegs(const Picture& picture, std::vector<std::string>& seeds) {
  using Colours = JpegStyle::Colours;
  using Scans = JpegStyle::Scans;
  for (JpegStyle style : {JpegStyle{},
                          {1, 2, Colours::kYCbCr, Scans::kProgressive},
                          {1, 1, Colours::kGrey, Scans::kProgressive, true},
                          {2, 1, Colours::kYCbCr, Scans::kPerChannel},
                          {1, 1, Colours::kCmyk},
                          {2, 2, Colours::kYcck, Scans::kOne, false, 1}}) {
    style.quality = 50;
    style.fitted_codes = !style.arithmetic;
    seeds.push_back(MakeJpeg(picture, style));
  }
  seeds.push_back(WithOrientation(EncodeJpeg(picture.view(), 50).value(), 6));
}

void AddBitmaps(const Picture& picture, std::vector<std::string>& seeds) {
  const std::string pixels(24, '\x5A');
  seeds.push_back(MakeBmp(picture));
  seeds.push_back(MakeBmp(9, -3, 1, 0, "bgr BGR ", pixels));
  seeds.push_back(MakeBmp(3, 3, 16, 3, "\0\xF8\0\0\xE0\7\0\0\x1F\0\0\0"s, pixels));
  const std::string runs = "\2\1\0\4\1\0\1\0\0\0\0\2\1\1\3\1\0\1"s;
  seeds.push_back(MakeBmp(6, 3, 8, 1, std::string(4 * 256, 'c'), runs));
  seeds.push_back(MakeBmp(6, 3, 4, 2, std::string(4 * 16, 'c'), runs));
  for (const bool text : {false, true}) seeds.push_back(MakePpm(picture, text));
  for (const char* file :
       {"P1 # note\n3 2\n010 1 0 1", "P2 2 2 1000 0 1 999 1000", "P4 9 2\nabcd", "P5 2 2 65535\nabcdefgh"}) {
    seeds.emplace_back(file);
  }
}

void CheckMask(std::string_view file, const ImageInfo& info, const Box& box) {
  static ImageDecoder decoder;
  const absl::StatusOr<Mask> mask = DecodeMask(file, decoder);
  if (Accepted(mask)) {
    FUZZ_REQUIRE(mask->width == info.width && mask->height == info.height);
    FUZZ_REQUIRE(std::ssize(mask->values) == info.width * info.height);
  }
  if (absl::StatusOr<Mask> wide = DecodeMask(file, decoder, /*wide=*/true); Accepted(wide)) {
    FUZZ_REQUIRE(std::ssize(wide->values) == 4 * info.width * info.height);
    MapMask({{0, 1}}, 2, 1, *wide);
    FUZZ_REQUIRE(std::ranges::all_of(wide->values, [](uint8_t id) { return id == 1 || id == 2; }));
  }
  if (info.format != ImageFormat::kPng) return;
  const absl::StatusOr<std::string> shrunk = ResizePngMask(file, box.width, box.height);
  if (!Accepted(shrunk) || !mask.ok()) return;
  // Shrinking makes up no value.
  const absl::StatusOr<Mask> small = DecodeMask(*shrunk, decoder);
  FUZZ_REQUIRE(small.ok() && small->width == box.width && small->height == box.height);
  bool present[256] = {};
  for (const uint8_t value : mask->values) present[value] = true;
  for (const uint8_t value : small->values) FUZZ_REQUIRE(present[value]);
}

}  // namespace

std::vector<std::string> Seeds() {
  std::mt19937 random(1);
  const Picture picture = Noise(7, 5, random);
  std::vector<std::string> seeds = {WithOrientation(EncodePng(picture.view()).value(), 3),
                                    MakeInterlacedPngWithAlpha(picture), MakeWebp(picture),
                                    MakeGif(picture, false), MakeGif(picture, true, 2, 3)};
  for (const auto& [bits, colour_type] :
       {std::pair(1, 0), {8, 0}, {16, 0}, {8, 2}, {2, 3}, {8, 3}, {8, 4}, {16, 6}})
    seeds.push_back(RawPng(bits, colour_type, seeds.size() % 3 == 0));
  for (const TiffStyle& style : {TiffStyle{.orientation = 6},
                                 {.tiled = true, .compressed = true},
                                 {.planar = true, .sixteen_bits = true},
                                 {.compressed = true, .alpha = true}}) {
    seeds.push_back(MakeTiff(picture, style));
  }
  // Its strip holds more rows than it has, and libtiff may then leave the pixels unwritten.
  std::string& lower = seeds.emplace_back(MakeTiff(Noise(90, 5, random), {.compressed = true}));
  const std::string height_tag = "\1\1\3\0\1\0\0\0"s;
  lower.at(lower.rfind(height_tag) + height_tag.size()) = 4;
  AddJpegs(Noise(35, 18, random), seeds);
  AddBitmaps(picture, seeds);
  if (const std::string avif = MakeAvif(picture); !avif.empty()) seeds.push_back(avif);
  return seeds;
}

bool Fuzz(std::string_view input) {
  static ImageDecoder decoder;
  const std::string fixed = FixPng(input);
  const std::vector<char> exact(fixed.begin(), fixed.end());
  const std::string_view file(exact.data(), exact.size());
  const absl::StatusOr<ImageInfo> info = decoder.Open(file);
  if (!Accepted(info)) return false;
  const int64_t pixels = int64_t{info->width} * info->height;
  FUZZ_REQUIRE(info->width > 0 && info->height > 0 && pixels <= kMaxImagePixels);
  FUZZ_REQUIRE(info->orientation >= 1 && info->orientation <= 8);
  if (pixels > kMaxPixels) return false;

  std::mt19937 random(Hash(file));
  const Box box = RandomBox(info->width, info->height, random);
  CheckMask(file, *info, box);
  const bool sound = Accepted(decoder.Check());
  // Pixels that a decoder never writes will differ between the two, unless glibc's cache of small blocks
  // serves them. It works in the seeded test; the address sanitizer has its own allocator.
  mallopt(M_PERTURB, 1);
  const absl::StatusOr<RgbView> whole = decoder.Decode({0, 0, info->width, info->height});
  FUZZ_REQUIRE(Accepted(whole) || !sound);
  const Picture kept = whole.ok() ? Picture(*whole) : Picture(0, 0);
  mallopt(M_PERTURB, 2);
  ImageDecoder fresh;
  FUZZ_REQUIRE(fresh.Open(file).ok());
  const absl::StatusOr<RgbView> part = fresh.Decode(box);
  FUZZ_REQUIRE(Accepted(part) || !sound);
  if (sound) FUZZ_REQUIRE(Difference(*part, kept.view().Crop(box)) == 0);
  if (const std::optional<std::string> rewritten = sound ? RewriteAsSequential(file) : std::nullopt) {
    FUZZ_REQUIRE(fresh.Open(*rewritten).ok());
    FUZZ_REQUIRE(Difference(fresh.Decode(kept.box()).value(), kept.view()) == 0);
  }
  return sound;
}

}  // namespace shardpack::testing
