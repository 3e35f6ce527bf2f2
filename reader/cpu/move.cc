#include "reader/cpu/move.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "common/image/resize_weights.h"

namespace shardpack {
namespace {

// The pixel that holds `position`, or -1.
int PixelAt(double position, int length) {
  return position >= 0 && position < length ? static_cast<int>(position) : -1;
}

// Calls `use` with the number of channels as a constant.
template <typename Use>
void WithChannels(int channels, const Use& use) {
  if (channels == 1) use(std::integral_constant<size_t, 1>());
  if (channels == 3) use(std::integral_constant<size_t, 3>());
  if (channels == 4) use(std::integral_constant<size_t, 4>());
}

void ScaleNearest(const Raster& in, NearestWalk across, NearestWalk down, FillBytes fill,
                  KernelBuffer<int32_t>& workspace, const Raster& out) {
  const int width = out.width;
  int32_t* columns = workspace.Reserve(width);
  for (int x = 0; x < width; ++x) columns[x] = PixelAt(across.Next(), in.width);
  for (int y = 0; y < out.height; ++y) {
    uint8_t* row = out.row(y);
    const int source_y = PixelAt(down.Next(), in.height);
    if (source_y < 0) {
      FillPixels(fill, out.channels, width, row);
      continue;
    }
    WithChannels(in.channels, [&, source = in.row(source_y)](auto channels) {
      for (int x = 0; x < width; ++x)
        std::memcpy(row + x * channels, columns[x] < 0 ? fill.data() : source + columns[x] * channels,
                    channels);
    });
  }
}

// `matrix` maps whole output coordinates to input positions. `pixel_at` is PixelAt for the type Number.
template <typename Number, typename PixelAtNumber>
void WalkNearest(Raster in, std::array<Number, 6> matrix, PixelAtNumber pixel_at, FillBytes fill,
                 Raster out) {
  for (int y = 0; y < out.height; ++y, matrix[2] += matrix[1], matrix[5] += matrix[4]) {
    WithChannels(in.channels, [=, &fill, row = out.row(y)](auto channels) {
      Number across = matrix[2], down = matrix[5];
      for (int x = 0; x < out.width; ++x, across += matrix[0], down += matrix[3]) {
        const int source_x = pixel_at(across, in.width), source_y = pixel_at(down, in.height);
        std::memcpy(row + x * channels,
                    source_x < 0 || source_y < 0 ? fill.data() : in.at(source_x, source_y), channels);
      }
    });
  }
}

// Whether Pillow would use 16.16 fixed point for this matrix.
bool FitsFixedPoint(const std::array<double, 6>& matrix, ImageSize size) {
  for (const int y : {0, size.height}) {
    for (const int x : {0, size.width}) {
      for (const int row : {0, 3}) {
        if (!(std::abs(x * matrix[row] + y * matrix[row + 1] + matrix[row + 2]) < 32768)) return false;
      }
    }
  }
  return true;
}

}  // namespace

void FillPixels(FillBytes fill, int channels, size_t count, uint8_t* out) {
  if (channels == 1) {
    std::memset(out, fill[0], count);
    return;
  }
  const size_t bytes = channels * count;
  size_t done = 0;
  for (; done < std::min<size_t>(bytes, 48); done += channels) std::memcpy(out + done, fill.data(), channels);
  for (; done < bytes; done *= 2) std::memcpy(out + done, out, std::min(done, bytes - done));
}

void CropRaster(const Raster& in, const Box& box, const Raster& out) {
  for (int y = 0; y < box.height; ++y) std::memcpy(out.row(y), in.at(box.x, box.y + y), out.stride());
}

void PadRaster(const Raster& in, const op::Pad& pad, FillBytes fill, const Raster& out) {
  const auto pad_columns = [&](int y, int first, int count) {
    if (!pad.reflect) return FillPixels(fill, out.channels, count, out.at(first, pad.top + y));
    for (int x = first; x < first + count; ++x)
      std::memcpy(out.at(x, pad.top + y), in.at(Reflect(x - pad.left, in.width), y), in.channels);
  };
  for (int y = 0; y < in.height; ++y) {
    pad_columns(y, 0, pad.left);
    std::memcpy(out.at(pad.left, pad.top + y), in.row(y), in.stride());
    pad_columns(y, pad.left + in.width, pad.right);
  }
  const auto pad_rows = [&](int first, int count) {
    if (!pad.reflect) return FillPixels(fill, out.channels, size_t{1} * count * out.width, out.row(first));
    for (int y = first; y < first + count; ++y)
      std::memcpy(out.row(y), out.row(pad.top + Reflect(y - pad.top, in.height)), out.stride());
  };
  pad_rows(0, pad.top);
  pad_rows(pad.top + in.height, pad.bottom);
}

void FlipColumns(const Raster& in, const Raster& out) {
  const size_t stride = in.stride();
  for (int y = 0; y < in.height; ++y) {
    const uint8_t* source = in.row(y);
    uint8_t* row = out.row(y);
    if (in.channels == 1) {
      std::reverse_copy(source, source + stride, row);
    } else {
      // Copy four bytes, which takes one instruction. The next pixel overwrites any extra byte.
      const size_t step = in.channels;
      for (size_t i = 0; i < stride; i += step) std::memcpy(row + i, source + stride - step - i, 4);
    }
  }
}

void FlipRows(const Raster& in, const Raster& out) {
  for (int y = 0; y < in.height; ++y) std::memcpy(out.row(y), in.row(in.height - 1 - y), in.stride());
}

void ResizeMask(const Raster& in, const Resizing& resizing, KernelBuffer<int32_t>& workspace,
                const Raster& out) {
  const NearestWalk across(0, static_cast<double>(in.width) / resizing.width, resizing.window.x);
  const NearestWalk down(0, static_cast<double>(in.height) / resizing.height, resizing.window.y);
  ScaleNearest(in, across, down, {}, workspace, out);
}

void WarpNearest(const Raster& in, const std::array<double, 6>& matrix, FillBytes fill,
                 KernelBuffer<int32_t>& workspace, const Raster& out) {
  const auto [xx, xy, x0, yx, yy, y0] = matrix;
  if (xy == 0 && yx == 0) return ScaleNearest(in, {x0, xx, 0}, {y0, yy, 0}, fill, workspace, out);
  if (!FitsFixedPoint(matrix, out.size())) {
    return WalkNearest<double>(in, {xx, xy, x0 + xy * 0.5 + xx * 0.5, yx, yy, y0 + yy * 0.5 + yx * 0.5},
                               PixelAt, fill, out);
  }
  const auto fix = [](double value) { return static_cast<int64_t>(std::floor(value * 65536 + 0.5)); };
  const auto pixel_at = [](int64_t position, int length) {
    return position >> 16 < length ? static_cast<int>(position >> 16) : -1;
  };
  WalkNearest<int64_t>(
      in, {fix(xx), fix(xy), fix(x0 + xx * 0.5 + xy * 0.5), fix(yx), fix(yy), fix(y0 + yx * 0.5 + yy * 0.5)},
      pixel_at, fill, out);
}

}  // namespace shardpack
