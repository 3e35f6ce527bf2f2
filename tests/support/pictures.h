// Generated images, in memory and in every format.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "common/image/image.h"

namespace shardpack::testing {

// Tightly packed RGB with no more slack than a view promises, so that a sanitizer sees overreads.
struct Picture {
  Picture(int width, int height)
      : width(width), height(height), bytes(size_t{3} * width * height + kImageSlack) {}
  explicit Picture(const RgbView& view);

  uint8_t* at(int x, int y) { return &bytes[3 * (static_cast<size_t>(y) * width + x)]; }
  RgbView view() const { return {bytes.data(), width, height, size_t{3} * width}; }
  Box box() const { return {0, 0, width, height}; }

  int width, height;
  std::vector<uint8_t> bytes;
};

// From `low` to `high`, both included.
inline int Between(std::mt19937& random, int low, int high) { return low + random() % (high - low + 1); }

Picture Noise(int width, int height, std::mt19937& random);
Box RandomBox(int width, int height, std::mt19937& random);

// The largest difference in any sample, or 256 if the sizes differ.
int Difference(const RgbView& a, const RgbView& b);

struct JpegStyle {
  enum class Colours { kYCbCr, kGrey, kRgb, kCmyk, kYcck };
  enum class Scans { kOne, kProgressive, kPerChannel };

  int luma_across = 2, luma_down = 2;  // Blocks in an MCU.
  Colours colours = Colours::kYCbCr;
  Scans scans = Scans::kOne;
  bool arithmetic = false;
  int restart_interval = 0;
  int quality = 100;
  bool fitted_codes = false;  // Instead of the standard Huffman tables.
  int blue_across = 1, blue_down = 1, red_across = 1, red_down = 1;
};

// Four-channel files get the black level kJpegBlack.
std::string MakeJpeg(const Picture& picture, const JpegStyle& style = {});
inline constexpr int kJpegBlack = 128;

struct TiffStyle {
  bool tiled = false, planar = false, compressed = false, sixteen_bits = false, alpha = false;
  int orientation = 1;
};

// All of these are lossless.
std::string MakeTiff(const Picture& picture, const TiffStyle& style = {});
std::string MakeInterlacedPngWithAlpha(const Picture& picture);
std::string MakeWebp(const Picture& picture);
std::string MakeBmp(const Picture& picture);
std::string MakePpm(const Picture& picture, bool text);
// The picture has at most 256 pixels, and becomes the palette. It lies at (left, top) of the screen.
std::string MakeGif(const Picture& picture, bool interlaced, int left = 0, int top = 0);

// Empty if the build has no encoder.
std::string MakeAvif(const Picture& picture);

// `tables` are the masks or the palette.
std::string MakeBmp(int width, int height, int bits, int compression, const std::string& tables,
                    const std::string& pixels);

}  // namespace shardpack::testing
