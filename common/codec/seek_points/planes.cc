#include "common/codec/seek_points/planes.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "common/codec/seek_points/pixel_kernels.h"

namespace shardpack {
namespace {

constexpr int kStripRows = 8;
constexpr size_t kCacheLine = 64;

// Rounds up to an odd number of cache lines, so that a block's rows do not all fall in one cache set.
size_t RowBytes(size_t bytes) { return (CeilDiv(bytes, kCacheLine) | 1) * kCacheLine; }

// For 4:4:0.
void BlendChromaRows(const uint8_t* near, const uint8_t* far, int rounding, int count,
                     uint8_t* __restrict out) {
  for (int x = 0; x < count; ++x) out[x] = (3 * near[x] + far[x] + rounding) >> 2;
}

// Upsampling looks at the neighbouring chroma sample.
ImageSize ChromaMargin(const BaselineJpeg& jpeg) {
  return {jpeg.Widening(1) + jpeg.Widening(2) > 2, jpeg.Heightening(1) + jpeg.Heightening(2) > 2};
}

}  // namespace

Box Planes::McusUnder(const BaselineJpeg& jpeg, const Box& box) {
  const auto [margin_x, margin_y] = ChromaMargin(jpeg);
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
  const int ring = std::bit_ceil<unsigned>(band + ChromaMargin(jpeg).height);
  const size_t upsampled_bytes = RowBytes(box.width + 2 * kSampleSlack);
  strip_stride_ = RowBytes(size_t{3} * (box.width + kSampleSlack));
  size_t bytes = kCacheLine + 3 * upsampled_bytes + kStripRows * strip_stride_ + kImageSlack;
  for (int i = 0; i < jpeg.component_count; ++i) {
    const int mcu_samples = 8 * jpeg.components[i].across;
    planes_[i] = {.stride = RowBytes(static_cast<size_t>(mcus.width) * mcu_samples + 16 + kSampleSlack),
                  .left = mcus.x * mcu_samples - 16,
                  .row_mask = ring * 8 * jpeg.components[i].down - 1,
                  .x_shift = std::countr_zero<unsigned>(jpeg.Widening(i)),
                  .y_shift = std::countr_zero<unsigned>(jpeg.Heightening(i))};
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
    end = std::min(end, mcu_row * jpeg_->mcu_height() - ChromaMargin(*jpeg_).height);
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
  const int x_shift = planes_[component].x_shift, y_shift = planes_[component].y_shift;
  const int across = 1 << x_shift, down = 1 << y_shift, near = y >> y_shift;
  if (across == 1 && down != 2) return At(component, box_.x, near);
  const int far = std::clamp(y % 2 == 0 ? near - 1 : near + 1, 0, (jpeg_->height - 1) >> y_shift);
  const int first = box_.x >> x_shift, count = ((box_.x + box_.width - 1) >> x_shift) + 1 - first;
  uint8_t* const out = upsampled_[component];
  if (across == 1) {
    BlendChromaRows(At(component, first, near), At(component, first, far), y % 2 + 1, count, out);
  } else if (across == 2 && down <= 2) {
    UpsampleRow(WithEdges(component, near), down == 1 ? nullptr : WithEdges(component, far), count, out);
  } else {
    // libjpeg only repeats samples that stand for more than two pixels either way.
    const uint8_t* samples = At(component, first, near);
    for (int x = 0; x < count; ++x) std::memset(out + x * across, samples[x], 4);
  }
  return out + (box_.x & (across - 1));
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
