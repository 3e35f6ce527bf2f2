#include "common/image/resize.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "common/base/bytes.h"
#include "common/image/resize_kernels.h"
#include "common/image/resize_weights.h"

namespace shardpack {

static_assert(kRowSlack <= kImageSlack);

// Input rows go through the horizontal pass into a ring that is just tall enough for the vertical filter, so
// that the intermediate image never leaves the cache.
struct Resizer::State {
  AxisWeights horizontal, vertical;
  bool keeps_columns = false;            // The horizontal pass would only copy.
  bool vertical_first = false;           // The ring holds input rows, and the horizontal pass comes last.
  size_t out_bytes = 0, ring_bytes = 0;  // Of the pixels in a row.

  Scratch<uint8_t> ring_memory, late_rows;
  uint8_t* ring = nullptr;
  size_t ring_stride = 0, ring_mask = 0;
  std::vector<const uint8_t*> tap_rows;

  uint8_t* out = nullptr;
  size_t out_stride = 0;
  int rows_in = 0, rows_out = 0;

  uint8_t* RingRow(int y) const { return ring + (y & ring_mask) * ring_stride; }

  void AllocateRing() {
    constexpr size_t kCacheLine = 64;
    // Rows arrive in groups, so the ring can be ahead of the filter.
    const size_t rows = std::bit_ceil(static_cast<size_t>(vertical.reach()) + kRowGroup - 1);
    ring_mask = rows - 1;
    ring_stride = CeilDiv(ring_bytes + kRowSlack, kCacheLine) * kCacheLine;
    ring = ring_memory.Reserve(rows * ring_stride + kCacheLine);
    ring += -reinterpret_cast<uintptr_t>(ring) % kCacheLine;
    tap_rows.resize(vertical.max_taps());
  }

  // Takes up to kRowGroup rows, starting at row `y` of the strip.
  void Admit(const RgbView& strip, int y, int count) {
    if (keeps_columns || vertical_first) {
      for (int i = 0; i < count; ++i) std::memcpy(RingRow(rows_in + i), strip.row(y + i), ring_bytes);
    } else {
      RowJob rows[kRowGroup];
      for (int i = 0; i < count; ++i) rows[i] = {strip.row(y + i), RingRow(rows_in + i)};
      ResizeRows(horizontal, std::span(rows, count));
    }
    rows_in += count;
  }

  void Blend(int y, uint8_t* row) {
    const int first = vertical.first()[y], taps = vertical.taps(y);
    if (taps == 1) {
      std::memcpy(row, RingRow(first), ring_bytes);
      return;
    }
    for (int tap = 0; tap < taps; ++tap) tap_rows[tap] = RingRow(first + tap);
    BlendRows(tap_rows.data(), vertical.packed(y), taps, ring_bytes, row);
  }

  void BlendThenResize(int y, uint8_t* row) {
    uint8_t* blended = late_rows.Reserve(ring_stride + out_bytes + kRowSlack);
    Blend(y, blended);
    const RowJob job = {blended, blended + ring_stride};
    ResizeRows(horizontal, std::span(&job, 1));
    std::memcpy(row, job.out, out_bytes);
  }

  void WriteFinishedRows() {
    for (; rows_out < vertical.outputs(); ++rows_out) {
      if (vertical.first()[rows_out] + vertical.taps(rows_out) > rows_in) return;
      uint8_t* row = out + rows_out * out_stride;
      if (vertical_first) {
        BlendThenResize(rows_out, row);
      } else {
        Blend(rows_out, row);
      }
    }
  }
};

Resizer::Resizer() : state_(std::make_unique<State>()) {}
Resizer::~Resizer() = default;

Box Resizer::Prepare(int source_width, int source_height, const Resizing& resizing) {
  State& state = *state_;
  const Box& window = resizing.window;
  state.horizontal.Compute(source_width, resizing.width, window.x, window.width, resizing.filter);
  state.horizontal.PackUniform(resizing.flip, kPixelGroup);
  state.vertical.Compute(source_height, resizing.height, window.y, window.height, resizing.filter);
  state.vertical.Pack();
  const Box part = {state.horizontal.source_begin(), state.vertical.source_begin(),
                    state.horizontal.source_count(), state.vertical.source_count()};

  state.keeps_columns = source_width == resizing.width && !resizing.flip;
  state.vertical_first = ResizesVerticallyFirst({source_width, source_height}, resizing.height);
  state.out_bytes = size_t{3} * window.width;
  state.ring_bytes = state.vertical_first ? size_t{3} * part.width : state.out_bytes;
  state.AllocateRing();
  return part;
}

void Resizer::Run(const RgbView& part, uint8_t* out, size_t out_stride) {
  Start(out, out_stride);
  Feed(part);
}

void Resizer::Start(uint8_t* out, size_t out_stride) {
  state_->out = out;
  state_->out_stride = out_stride;
  state_->rows_in = state_->rows_out = 0;
}

void Resizer::Feed(const RgbView& strip) {
  for (int y = 0; y < strip.height; y += kRowGroup) {
    state_->Admit(strip, y, std::min(kRowGroup, strip.height - y));
    state_->WriteFinishedRows();
  }
}

}  // namespace shardpack
