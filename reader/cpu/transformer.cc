#include "reader/cpu/transformer.h"

#include <algorithm>
#include <cstring>

#include "common/codec/mask.h"
#include "common/image/orient.h"

namespace shardpack {
namespace {

Box Enclose(const Box& a, const Box& b) {
  const int x = std::min(a.x, b.x), y = std::min(a.y, b.y);
  return {x, y, std::max(a.x + a.width, b.x + b.width) - x, std::max(a.y + a.height, b.y + b.height) - y};
}

// The operation at `next`, which then moves on, if it is of this kind.
template <typename Kind>
const Kind* Take(const std::vector<Operation>& operations, size_t& next) {
  const Kind* operation = next < operations.size() ? std::get_if<Kind>(&operations[next]) : nullptr;
  next += operation != nullptr;
  return operation;
}

}  // namespace

void Transformer::View::Prepare(ImageSize image) {
  fused = 0;
  Box box{0, 0, image.width, image.height};
  if (const auto* first = Take<op::Crop>(operations, fused)) box = first->box;
  Resizing resizing{.width = box.width, .height = box.height};
  if (const auto* resize = Take<op::Resize>(operations, fused))
    resizing = {.width = resize->size.width, .height = resize->size.height, .filter = resize->filter};
  const auto* window = Take<op::Crop>(operations, fused);
  resizing.window = window != nullptr ? window->box : Box{0, 0, resizing.width, resizing.height};
  resizing.flip = Take<op::FlipHorizontally>(operations, fused) != nullptr;

  const auto flips = std::count_if(operations.begin(), operations.end(), [](const Operation& operation) {
    return std::holds_alternative<op::FlipHorizontally>(operation);
  });
  crop = {box.x, box.y, box.width, box.height, flips % 2 != 0};
  resized = {resizing.window.width, resizing.window.height};
  needed = resizer.Prepare(box.width, box.height, resizing);
  needed.x += box.x;
  needed.y += box.y;
}

// `x` and `y` are where the strip lies in the image.
void Transformer::View::Feed(const RgbView& strip, int x, int y) {
  const int top = std::max(y, needed.y), bottom = std::min(y + strip.height, needed.y + needed.height);
  if (top < bottom) resizer.Feed(strip.Crop({needed.x - x, top - y, needed.width, bottom - top}));
}

absl::Status Transformer::Open(std::string_view encoded, uint64_t seed, int frame) {
  ASSIGN_OR_RETURN(const ImageInfo info, decoder_.Open(encoded));
  const ImageSize stored{info.width, info.height};
  const int orientation = recipe_.apply_exif ? info.orientation : 1;
  const ImageSize image = OrientedSize(stored, orientation), before = OrientedSize(stored_, orientation_);
  if (frame > 0 && image != before) {
    return Unsupported("its frames differ in size, %d x %d and %d x %d, so they cannot share a geometry",
                       before.width, before.height, image.width, image.height);
  }
  encoded_ = encoded;
  stored_ = stored;
  orientation_ = orientation;
  for (uint64_t view = 0; view < views_.size(); ++view) {
    RETURN_IF_ERROR(recipe_.sequences[view].Draw(
        image, Random(Purpose::kView, {seed, view}),
        Random(Purpose::kFrame, {seed, view, static_cast<uint64_t>(frame)}), views_[view].operations));
    views_[view].Prepare(image);
  }
  return absl::OkStatus();
}

absl::Status Transformer::Render(std::string_view seek_points, std::span<uint8_t* const> targets) {
  Box needed = views_.front().needed;
  for (size_t i = 0; i < views_.size(); ++i) {
    View& view = views_[i];
    needed = Enclose(needed, view.needed);
    const bool direct = targets[i] != nullptr && view.fused == view.operations.size();
    view.pixels = direct ? targets[i] : view.canvas.Reset(view.resized);
    view.resizer.Start(view.pixels, size_t{3} * view.resized.width);
  }

  int y = needed.y;
  const auto feed = [&](const RgbView& strip) {
    for (View& view : views_) view.Feed(strip, needed.x, y);
    y += strip.height;
  };
  if (!seek_points.empty() && orientation_ == 1 &&
      seeker_.Decode(encoded_, seek_points, needed, std::ref(feed))) {
    ++seek_count_;
  } else {
    ASSIGN_OR_RETURN(const RgbView pixels, decoder_.Decode(StoredBox(needed, stored_, orientation_)));
    feed(orientation_ == 1 ? pixels : Orient(pixels, orientation_, upright_));
  }

  for (View& view : views_) {
    if (view.fused == view.operations.size()) continue;
    view.canvas.Apply(std::span(view.operations).subspan(view.fused));
    view.pixels = view.canvas.pixels();
  }
  return absl::OkStatus();
}

absl::Status Transformer::RenderMask(std::string_view encoded, std::span<uint8_t* const> targets) {
  ASSIGN_OR_RETURN(const Mask mask, DecodeMask(encoded));
  if (ImageSize{mask.width, mask.height} != stored_) {
    return Unsupported("its mask is %d x %d, and its image %d x %d", mask.width, mask.height, stored_.width,
                       stored_.height);
  }
  for (size_t view = 0; view < views_.size(); ++view) {
    std::memcpy(mask_.Reset(stored_), mask.values.data(), mask.values.size());
    mask_.Apply(views_[view].operations);
    std::memcpy(targets[view], mask_.pixels(), static_cast<size_t>(mask_.size().width) * mask_.size().height);
  }
  return absl::OkStatus();
}

}  // namespace shardpack
