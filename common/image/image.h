// Pixels in memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace shardpack {

// A larger image is Unsupported, because a small file could otherwise exhaust memory.
inline constexpr int64_t kMaxImagePixels = int64_t{1} << 28;

struct ImageSize {
  int width = 0, height = 0;
  bool operator==(const ImageSize&) const = default;
};

inline int64_t PixelsOf(ImageSize size) { return int64_t{size.width} * size.height; }
// Orders sizes by their height, and then by their width.
inline bool IsLower(ImageSize a, ImageSize b) {
  return a.height != b.height ? a.height < b.height : a.width < b.width;
}

struct Box {
  int x = 0, y = 0, width = 0, height = 0;
  // False for an empty box too.
  bool IsInside(ImageSize image) const {
    return x >= 0 && y >= 0 && width > 0 && height > 0 && width <= image.width - x &&
           height <= image.height - y;
  }
  bool operator==(const Box&) const = default;
};

inline Box Enclose(const Box& a, const Box& b) {
  const int x = std::min(a.x, b.x), y = std::min(a.y, b.y);
  return {x, y, std::max(a.x + a.width, b.x + b.width) - x, std::max(a.y + a.height, b.y + b.height) - y};
}

// Vector kernels may read this many bytes past the last pixel of an RgbView.
inline constexpr size_t kImageSlack = 64;

// Rows of interleaved 8-bit RGB, owned by someone else and followed by kImageSlack readable bytes.
struct RgbView {
  const uint8_t* pixels = nullptr;
  int width = 0, height = 0;
  size_t stride = 0;  // Bytes from one row to the next.

  const uint8_t* row(int y) const { return pixels + y * stride; }
  RgbView Crop(const Box& box) const {
    return {row(box.y) + size_t{3} * box.x, box.width, box.height, stride};
  }
};

}  // namespace shardpack
