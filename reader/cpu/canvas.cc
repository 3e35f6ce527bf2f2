#include "reader/cpu/canvas.h"

#include <bit>
#include <utility>

#include "reader/cpu/kernels.h"
#include "reader/cpu/move.h"
#include "reader/cpu/raster.h"

namespace shardpack {

struct Canvas::State {
  Raster image;
  KernelBuffer<uint8_t> front, back;  // The image is in `front`.
  KernelMemory memory;
  Resizer resizer;
  std::optional<int32_t> beyond;  // See Canvas::Apply.

  bool is_mask() const { return image.channels != 3; }

  FillBytes PixelFor(const shardread::Fill& fill) const {
    if (!is_mask()) return ColorOf(fill);
    return std::bit_cast<FillBytes>(beyond.value_or(fill.mask));
  }

  // Makes room for a result, which becomes the image. Returns the old one, valid until the next call.
  Raster Advance(ImageSize size) {
    const Raster old = image;
    std::swap(front, back);
    Reset(size);
    return old;
  }

  void Reset(ImageSize size) {
    image.width = size.width;
    image.height = size.height;
    image.data = front.Reserve(image.bytes());
  }

  // Makes only `window` of the result. Only an image can be flipped on the way.
  void Resize(const op::Resize& resize, const Box& window, bool flip = false) {
    const Resizing resizing = {resize.size.width, resize.size.height, window, resize.filter, flip};
    const Raster old = Advance({window.width, window.height});
    if (is_mask()) return ResizeMask(old, resizing, memory.integers, image);
    const Box part = resizer.Prepare(old.width, old.height, resizing);
    resizer.Run(RgbView{old.data, old.width, old.height, old.stride()}.Crop(part), image.data,
                image.stride());
  }

  void Apply(const op::Resize& resize) { Resize(resize, {0, 0, resize.size.width, resize.size.height}); }

  void Apply(const op::Crop& crop) {
    const Raster old = Advance({crop.box.width, crop.box.height});
    CropRaster(old, crop.box, image);
  }

  void Apply(op::FlipHorizontally) {
    const Raster old = Advance(image.size());
    FlipColumns(old, image);
  }

  void Apply(op::FlipVertically) {
    const Raster old = Advance(image.size());
    FlipRows(old, image);
  }

  void Apply(const op::Pad& pad) {
    const Raster old = Advance({pad.left + image.width + pad.right, pad.top + image.height + pad.bottom});
    PadRaster(old, pad, PixelFor(pad.fill), image);
  }

  void Apply(const op::Warp& warp) {
    if (!is_mask() && warp.filter != Filter::kNearest) return WarpImage(warp, image, memory);
    const Raster old = Advance(image.size());
    WarpNearest(old, warp.matrix, PixelFor(warp.fill), memory.integers, image);
  }

  void Apply(const op::Adjust& adjust) {
    if (!is_mask()) AdjustImage(adjust, image, memory);
  }

  void Apply(const op::Blur& blur) {
    if (is_mask()) return;
    const Raster old = Advance(image.size());
    BlurImage(blur, old, image, memory);
  }
};

Canvas::Canvas(Content content) : state_(std::make_unique<State>()) {
  state_->image.channels = static_cast<int>(content);
}

Canvas::~Canvas() = default;

uint8_t* Canvas::Reset(ImageSize size) {
  state_->Reset(size);
  return pixels();
}

void Canvas::Apply(std::span<const Operation> operations, std::optional<int32_t> beyond) {
  state_->beyond = beyond;
  while (!operations.empty()) {
    if (const auto* resize = Take<op::Resize>(operations)) {
      const auto* crop = Take<op::Crop>(operations);
      state_->Resize(*resize,
                     crop != nullptr ? crop->box : Box{0, 0, resize->size.width, resize->size.height},
                     !state_->is_mask() && Take<op::FlipHorizontally>(operations) != nullptr);
    } else {
      std::visit([&](const auto& operation) { state_->Apply(operation); }, operations.front());
      operations = operations.subspan(1);
    }
  }
}

void Canvas::FreeMemory() {
  state_->front = {};
  state_->back = {};
  state_->memory = {};
}

uint8_t* Canvas::pixels() { return state_->image.data; }
ImageSize Canvas::size() const { return state_->image.size(); }

}  // namespace shardpack
