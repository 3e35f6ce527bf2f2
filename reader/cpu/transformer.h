#pragma once

#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "common/codec/codec.h"
#include "common/codec/seek_points/seek_point_decoder.h"
#include "common/image/resize.h"
#include "common/image/rgb_buffer.h"
#include "reader/cpu/canvas.h"
#include "reader/recipe/checked_recipe.h"
#include "shardread/batch.h"

namespace shardpack {

// Makes every view of an encoded image from one decode. Use one per thread. Failures hold the cause alone.
class Transformer {
 public:
  explicit Transformer(const CheckedRecipe& recipe) : recipe_(recipe), views_(recipe.views.size()) {}

  // Reads the header, and draws each view's operations. `frame` is the image's position in its row.
  absl::Status Open(std::string_view encoded, uint64_t seed, int frame);

  // `seek_points` may be empty. `targets` has, for each view, null or a place where the caller would like it.
  absl::Status Render(std::string_view seek_points, std::span<uint8_t* const> targets);
  // After Render: packed RGB, which the caller may change. It need not be at the target.
  uint8_t* pixels(int view) const { return views_[view].pixels; }
  const shardread::Crop& crop(int view) const { return views_[view].crop; }

  // Moves the open image's mask with it. `targets` has each view's place.
  absl::Status RenderMask(std::string_view encoded, std::span<uint8_t* const> targets);

  // Images decoded from seek points since the last call.
  int TakeSeekCount() { return std::exchange(seek_count_, 0); }

 private:
  struct View {
    // Readies the resizer for the first operations, which it does as the image is decoded.
    void Prepare(ImageSize image);
    void Feed(const RgbView& strip, int x, int y);

    std::vector<Operation> operations;
    size_t fused = 0;  // The operations that the resizer does.
    ImageSize resized;
    Box needed;
    shardread::Crop crop;
    Resizer resizer;
    Canvas canvas{Canvas::Content::kRgb};
    uint8_t* pixels = nullptr;
  };

  const CheckedRecipe& recipe_;
  ImageDecoder decoder_;
  SeekPointDecoder seeker_;
  int seek_count_ = 0;
  std::string_view encoded_;
  ImageSize stored_;
  int orientation_ = 1;
  RgbBuffer upright_;
  std::deque<View> views_;
  Canvas mask_{Canvas::Content::kMask};
};

}  // namespace shardpack
