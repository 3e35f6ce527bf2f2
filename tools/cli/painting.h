#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "common/image/image.h"

namespace shardpack::cli {

// An RGB picture to draw on. What would lie beyond its edges is left out.
class Painting {
 public:
  using Colour = std::array<uint8_t, 3>;

  explicit Painting(ImageSize size);  // White.

  RgbView view() const { return {pixels_.data(), size_.width, size_.height, size_t{3} * size_.width}; }

  // The image must fit.
  void Paste(const RgbView& image, int left, int top);
  // What is not ASCII shows as '?', and what is wider than `most_width` is cut.
  void Write(std::string_view text, int left, int top, int zoom, int most_width);
  // Tints each pixel by its id. 0, which is usually the background, stays as it is.
  void Tint(const int32_t* ids);
  // Draws a box in its label's colour, with a name in its corner.
  void Frame(const Box& box, int64_t label, std::string_view name, int zoom);

 private:
  void Fill(const Box& box, const Colour& colour);

  ImageSize size_;
  std::vector<uint8_t> pixels_;
};

}  // namespace shardpack::cli
