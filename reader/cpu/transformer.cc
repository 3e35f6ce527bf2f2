#include "reader/cpu/transformer.h"

#include <algorithm>
#include <cstring>

#include "common/codec/mask.h"
#include "common/image/orient.h"

namespace shardpack {

void Transformer::View::Prepare(ImageSize image, std::span<const Operation> operations) {
  Box box{0, 0, image.width, image.height};
  if (const auto* first = Take<op::Crop>(operations)) box = first->box;
  Resizing resizing{.width = box.width, .height = box.height};
  if (const auto* resize = Take<op::Resize>(operations))
    resizing = {.width = resize->size.width, .height = resize->size.height, .filter = resize->filter};
  const auto* window = Take<op::Crop>(operations);
  resizing.window = window != nullptr ? window->box : Box{0, 0, resizing.width, resizing.height};
  resizing.flip = Take<op::FlipHorizontally>(operations) != nullptr;

  rest = operations;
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

absl::StatusOr<ImageHeader> Transformer::ReadHeader(std::string_view encoded) {
  open_ = nullptr;
  ASSIGN_OR_RETURN(const ImageInfo info, decoder_.Open(encoded));
  open_ = encoded.data();
  return ImageHeader{{info.width, info.height}, info.orientation};
}

absl::Status Transformer::Transform(const ImageJob& job, std::span<uint8_t* const> targets) {
  const ImageSize stored = job.header.stored;
  const int orientation = job.header.orientation;
  views_.resize(job.views.size());
  Box needed;
  for (size_t i = 0; i < views_.size(); ++i) {
    View& view = views_[i];
    view.Prepare(job.header.upright(), job.views[i].operations);
    needed = i == 0 ? view.needed : Enclose(needed, view.needed);
    view.pixels = targets[i] != nullptr && view.rest.empty() ? targets[i] : view.canvas.Reset(view.resized);
    view.resizer.Start(view.pixels, size_t{3} * view.resized.width);
  }

  int rows = 0;
  const auto feed = [&](const RgbView& strip, int top) {
    for (View& view : views_) view.Feed(strip, needed.x, needed.y + top);
  };
  const auto take = [&](const RgbView& strip) {
    const int top = std::exchange(rows, rows + strip.height);
    orientation == 1 ? feed(strip, top) : OrientStrip(strip, top, orientation, upright_);
  };
  if (orientation != 1) upright_.Reset(needed.width, needed.height);
  const Box box = StoredBox(needed, stored, orientation);
  used_seek_points_ = !job.seek_points.empty() &&
                      seek_point_decoder_.Decode(job.encoded, job.seek_points, box, std::ref(take));
  if (!used_seek_points_) {
    if (open_ != job.encoded.data()) RETURN_IF_ERROR(ReadHeader(job.encoded).status());
    decoder_.set_lenient(job.lenient);
    decoder_.set_background(job.background);
    ASSIGN_OR_RETURN(const RgbView pixels, decoder_.Decode(box));
    take(pixels);
  }
  if (orientation != 1) feed(upright_.view(), 0);

  for (View& view : views_) {
    if (view.rest.empty()) continue;
    view.canvas.Apply(view.rest);
    view.pixels = view.canvas.pixels();
  }
  return absl::OkStatus();
}

void Transformer::FreeMemory() {
  open_ = nullptr;
  decoder_.FreeMemory();
  mask_decoder_.FreeMemory();
  upright_ = {};
  views_.clear();
  mask_.FreeMemory();
  wide_mask_.FreeMemory();
}

absl::Status Transformer::TransformMask(const ImageJob& job) {
  mask_decoder_.set_lenient(job.lenient);
  const bool wide = job.mask_bytes > 1;
  // The views of one job have the same ids.
  const shardread::Output& settings = *job.views[0].mask_output;
  ASSIGN_OR_RETURN(Mask mask, DecodeMask(job.encoded, mask_decoder_, wide || !settings.ids.empty()));
  if (!settings.ids.empty()) MapMask(settings.ids, settings.ignore, job.mask_bytes, mask);
  RETURN_IF_ERROR(AlignMask(mask, job.header.stored, job.exif_orientation, job.header.orientation != 1));
  Canvas& canvas = wide ? wide_mask_ : mask_;
  for (const ViewJob& view : job.views) {
    std::memcpy(canvas.Reset({mask.width, mask.height}), mask.values.data(), mask.values.size());
    canvas.Apply(view.operations, settings.ids.empty() ? std::nullopt : std::optional(settings.ignore));
    if (view.size != view.shape) {
      const int32_t padding = view.mask_output->ignore;
      if (wide) std::fill_n(reinterpret_cast<int32_t*>(view.mask), PixelsOf(view.shape), padding);
      if (!wide) std::memset(view.mask, padding, PixelsOf(view.shape));
    }
    const size_t row_bytes = size_t{1} * job.mask_bytes * view.size.width;
    for (size_t y = 0; y < static_cast<size_t>(view.size.height); ++y)
      std::memcpy(view.mask + y * job.mask_bytes * view.shape.width, canvas.pixels() + y * row_bytes,
                  row_bytes);
  }
  return absl::OkStatus();
}

}  // namespace shardpack
