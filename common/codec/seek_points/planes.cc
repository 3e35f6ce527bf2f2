#include "common/codec/seek_points/planes.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "common/codec/seek_points/pixel_kernels.h"

namespace shardpack {
namespace {

constexpr int kStripRows = 8;
constexpr size_t kCacheLine = 64;

// Rounds up to an odd number of cache lines, so that a block's rows do not all fall in one cache set.
size_t RowBytes(size_t bytes) { return (CeilDiv(bytes, kCacheLine) | 1) * kCacheLine; }

}  // namespace

Box Planes::McusUnder(const BaselineJpeg& jpeg, const Box& box) {
  // Upsampling looks at the neighbouring chroma sample.
  const int margin_x = jpeg.components[0].across - 1, margin_y = jpeg.components[0].down - 1;
  const int left = std::max(box.x - margin_x, 0) / jpeg.mcu_width(),
            top = std::max(box.y - margin_y, 0) / jpeg.mcu_height();
  const int right = std::min(CeilDiv(box.x + box.width + margin_x, jpeg.mcu_width()), jpeg.mcus_across());
  const int bottom = std::min(CeilDiv(box.y + box.height + margin_y, jpeg.mcu_height()), jpeg.mcus_down());
  return {left, top, right - left, bottom - top};
}

void Planes::Reset(const BaselineJpeg& jpeg, const Box& box, int band) {
  jpeg_ = &jpeg;
  box_ = box;
  next_row_ = box.y;
  const Box mcus = McusUnder(jpeg, box);
  // For 4:2:0, a band's last row of pixels waits for the next band.
  const int ring = std::bit_ceil<unsigned>(band + jpeg.components[0].down - 1);
  const size_t upsampled_bytes = RowBytes(box.width + 2 * kSampleSlack);
  strip_stride_ = RowBytes(size_t{3} * (box.width + kSampleSlack));
  size_t bytes = kCacheLine + 3 * upsampled_bytes + kStripRows * strip_stride_ + kImageSlack;
  for (int i = 0; i < jpeg.component_count; ++i) {
    const int mcu_samples = 8 * jpeg.components[i].across;
    planes_[i] = {.stride = RowBytes(static_cast<size_t>(mcus.width) * mcu_samples + 16 + kSampleSlack),
                  .left = mcus.x * mcu_samples - 16,
                  .row_mask = ring * 8 * jpeg.components[i].down - 1};
    bytes += planes_[i].stride * (planes_[i].row_mask + 1);
  }
  uint8_t* next = memory_.Reserve(bytes);
  next += -reinterpret_cast<uintptr_t>(next) % kCacheLine;
  for (int i = 0; i < jpeg.component_count; ++i) {
    planes_[i].memory = std::exchange(next, next + planes_[i].stride * (planes_[i].row_mask + 1));
    upsampled_[i] = std::exchange(next, next + upsampled_bytes);
  }
  strip_ = next;
}

void Planes::Emit(int mcu_row, const StripSink& sink) {
  int end = box_.y + box_.height;
  if (mcu_row < jpeg_->mcus_down())
    end = std::min(end, mcu_row * jpeg_->mcu_height() - (jpeg_->components[0].down - 1));
  const bool grey = jpeg_->component_count == 1;
  while (next_row_ < end) {
    const int rows = std::min(kStripRows, end - next_row_);
    for (int i = 0; i < rows; ++i, ++next_row_) {
      ConvertRow(At(0, box_.x, next_row_), grey ? nullptr : ChromaRow(1, next_row_),
                 grey ? nullptr : ChromaRow(2, next_row_), box_.width, strip_ + i * strip_stride_);
    }
    sink({strip_, box_.width, rows, strip_stride_});
  }
}

const uint8_t* Planes::ChromaRow(int component, int y) {
  const BaselineJpeg::Component& luma = jpeg_->components[0];
  if (luma.across == 1) return At(component, box_.x, y);
  const int near = y / luma.down, last = (jpeg_->height - 1) / luma.down;
  const uint8_t* far =
      luma.down == 1 ? nullptr : WithEdges(component, std::clamp(y % 2 == 0 ? near - 1 : near + 1, 0, last));
  UpsampleRow(WithEdges(component, near), far, (box_.x + box_.width + 1) / 2 - box_.x / 2,
              upsampled_[component]);
  return upsampled_[component] + box_.x % 2;
}

// A chroma row from the box's left side on. Beyond the image, its first and last samples repeat.
uint8_t* Planes::WithEdges(int component, int y) const {
  if (box_.x == 0) *At(component, -1, y) = *At(component, 0, y);
  if (const int last = (jpeg_->width - 1) / 2; (box_.x + box_.width - 1) / 2 == last) {
    *At(component, last + 1, y) = *At(component, last, y);
  }
  return At(component, box_.x / 2, y);
}

}  // namespace shardpack
