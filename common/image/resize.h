// Antialiased resizing that equals Pillow's bit for bit.
#pragma once

#include <memory>

#include "common/image/image.h"

namespace shardpack {

enum class Filter { kBilinear, kBicubic, kNearest, kLanczos };

// Resize an image to `width` x `height`, keep `window` of the result, and mirror that if `flip` is set.
struct Resizing {
  int width = 0, height = 0;
  Box window;
  Filter filter = Filter::kBilinear;
  bool flip = false;
};

// Pillow 12 swaps the passes for such images, and the rounding between them shows it. Pillow 13 swaps them
// whenever the height loses pixels, and over twice as many as the width does.
inline bool ResizesVerticallyFirst(ImageSize source, int height) {
  return source.height > int64_t{100} * source.width && height < source.height;
}

// Keeps its buffers from one image to the next. Use one per thread.
class Resizer {
 public:
  Resizer();
  ~Resizer();

  // Returns the part of an input of this size that Run needs, so that only that part has to be decoded.
  Box Prepare(int source_width, int source_height, const Resizing& resizing);

  // `part` is the box that Prepare returned. Writes the window's RGB rows and no byte outside them.
  void Run(const RgbView& part, uint8_t* out, size_t out_stride);

  // An alternative to Run for a decoder that makes a strip at a time: call Start, then Feed with the part's
  // rows from top to bottom. A strip is not needed once Feed returns. Even heights are fastest.
  void Start(uint8_t* out, size_t out_stride);
  void Feed(const RgbView& strip);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardpack
