#include "tools/cli/painting.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "tools/cli/font.h"

namespace shardpack::cli {
namespace {

// Bright, so that black letters show on it, and unlike the colours of the ids beside it.
Painting::Colour ColourOf(int64_t id) {
  constexpr Painting::Colour kColours[] = {{255, 90, 90},  {60, 220, 60},   {90, 160, 255}, {255, 220, 0},
                                           {255, 90, 255}, {0, 230, 230},   {255, 150, 0},  {180, 130, 255},
                                           {190, 255, 0},  {255, 170, 200}, {0, 190, 140}};
  return kColours[static_cast<uint64_t>(id) % std::size(kColours)];
}

}  // namespace

Painting::Painting(ImageSize size) : size_(size), pixels_(3 * PixelsOf(size) + kImageSlack, 255) {}

void Painting::Paste(const RgbView& image, int left, int top) {
  for (int64_t y = 0; y < image.height; ++y)
    std::memcpy(&pixels_[((top + y) * size_.width + left) * 3], image.row(y), size_t{3} * image.width);
}

void Painting::Write(std::string_view text, int left, int top, int zoom, int most_width) {
  int written = 0;
  for (const unsigned char byte : text) {
    if ((byte & 0xC0) == 0x80) continue;
    const char letter = byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '?';
    for (int x = 0; x < kGlyphWidth; ++x, written += zoom) {
      if (written >= most_width) return;
      for (int y = 0; y < kGlyphHeight; ++y) {
        if (IsInk(letter, x, y))
          Fill({left + written, top + y * zoom, std::min(zoom, most_width - written), zoom}, {});
      }
    }
  }
}

void Painting::Tint(const int32_t* ids) {
  for (int64_t pixel = 0; pixel < PixelsOf(size_); ++pixel) {
    if (ids[pixel] == 0) continue;
    const Colour colour = ColourOf(ids[pixel]);
    for (int channel = 0; channel < 3; ++channel)
      pixels_[3 * pixel + channel] = (pixels_[3 * pixel + channel] + colour[channel]) / 2;
  }
}

void Painting::Frame(const Box& box, int64_t label, std::string_view name, int zoom) {
  constexpr size_t kMostLetters = 30;
  const Colour colour = ColourOf(label);
  const auto [x, y, width, height] = box;
  const int line = 2 * zoom, tag = kGlyphWidth * zoom * std::min(name.size(), kMostLetters);
  for (const Box& part :
       {Box{x, y, width, line}, Box{x, y + height - line, width, line}, Box{x, y, line, height},
        Box{x + width - line, y, line, height}, Box{x, y, tag + line, (kGlyphHeight + 2) * zoom}})
    Fill(part, colour);
  Write(name, x + zoom, y + zoom, zoom, tag);
}

void Painting::Fill(const Box& box, const Colour& colour) {
  for (int64_t y = std::max(0, box.y); y < std::min(size_.height, box.y + box.height); ++y) {
    for (int x = std::max(0, box.x); x < std::min(size_.width, box.x + box.width); ++x)
      std::memcpy(&pixels_[(y * size_.width + x) * 3], colour.data(), 3);
  }
}

}  // namespace shardpack::cli
