#include "reader/cpu/move.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace shardpack {
namespace {

// The place in a line that its endless mirroring shows at `position`. The end pixels are not doubled.
int Reflect(int position, int length) {
  if (length == 1) return 0;
  const int period = 2 * (length - 1), phase = std::abs(position) % period;
  return phase < length ? phase : period - phase;
}

// The pixel that holds `position`, or -1.
int PixelAt(double position, int length) {
  return position >= 0 && position < length ? static_cast<int>(position) : -1;
}

// Positions along one axis. They are summed one by one, as in Pillow, since rounding decides the pixel.
struct Walk {
  Walk(double origin, double step, int skipped) : position(origin + step * 0.5), step(step) {
    for (int i = 0; i < skipped; ++i) position += step;
  }
  int Next(int length) { return PixelAt(std::exchange(position, position + step), length); }

  double position, step;
};

void ScaleMask(const Raster& in, Walk across, Walk down, uint8_t fill, KernelBuffer<int32_t>& workspace,
               const Raster& out) {
  const int width = out.width;
  int32_t* columns = workspace.Reserve(width);
  for (int x = 0; x < width; ++x) columns[x] = across.Next(in.width);
  for (int y = 0; y < out.height; ++y) {
    uint8_t* row = out.row(y);
    const int source_y = down.Next(in.height);
    if (source_y < 0) {
      std::memset(row, fill, width);
      continue;
    }
    const uint8_t* source = in.row(source_y);
    for (int x = 0; x < width; ++x) row[x] = columns[x] < 0 ? fill : source[columns[x]];
  }
}

// `matrix` maps whole output coordinates to input positions. `pixel_at` is PixelAt for the type Number.
template <typename Number, typename PixelAtNumber>
void WalkMask(Raster in, std::array<Number, 6> matrix, PixelAtNumber pixel_at, uint8_t fill, Raster out) {
  for (int y = 0; y < out.height; ++y, matrix[2] += matrix[1], matrix[5] += matrix[4]) {
    uint8_t* row = out.row(y);
    Number across = matrix[2], down = matrix[5];
    for (int x = 0; x < out.width; ++x, across += matrix[0], down += matrix[3]) {
      const int source_x = pixel_at(across, in.width), source_y = pixel_at(down, in.height);
      row[x] = source_x < 0 || source_y < 0 ? fill : in.row(source_y)[source_x];
    }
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

void FillPixels(const shardread::Fill& fill, int channels, size_t count, uint8_t* out) {
  if (channels == 1) {
    std::memset(out, fill.mask, count);
    return;
  }
  const size_t bytes = 3 * count;
  size_t done = 0;
  for (; done < std::min<size_t>(bytes, 48); done += 3) std::memcpy(out + done, fill.color.data(), 3);
  for (; done < bytes; done *= 2) std::memcpy(out + done, out, std::min(done, bytes - done));
}

void CropRaster(const Raster& in, const Box& box, const Raster& out) {
  for (int y = 0; y < box.height; ++y) std::memcpy(out.row(y), in.at(box.x, box.y + y), out.stride());
}

void PadRaster(const Raster& in, const op::Pad& pad, const Raster& out) {
  const auto pad_columns = [&](int y, int first, int count) {
    if (!pad.reflect) return FillPixels(pad.fill, out.channels, count, out.at(first, pad.top + y));
    for (int x = first; x < first + count; ++x)
      std::memcpy(out.at(x, pad.top + y), in.at(Reflect(x - pad.left, in.width), y), in.channels);
  };
  for (int y = 0; y < in.height; ++y) {
    pad_columns(y, 0, pad.left);
    std::memcpy(out.at(pad.left, pad.top + y), in.row(y), in.stride());
    pad_columns(y, pad.left + in.width, pad.right);
  }
  const auto pad_rows = [&](int first, int count) {
    if (!pad.reflect)
      return FillPixels(pad.fill, out.channels, size_t{1} * count * out.width, out.row(first));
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
      // Copy four bytes, which takes one instruction. The next pixel overwrites the extra byte.
      for (size_t i = 0; i < stride; i += 3) std::memcpy(row + i, source + stride - 3 - i, 4);
    }
  }
}

void FlipRows(const Raster& in, const Raster& out) {
  for (int y = 0; y < in.height; ++y) std::memcpy(out.row(y), in.row(in.height - 1 - y), in.stride());
}

void ResizeMask(const Raster& in, const Resizing& resizing, KernelBuffer<int32_t>& workspace,
                const Raster& out) {
  const Walk across(0, static_cast<double>(in.width) / resizing.width, resizing.window.x);
  const Walk down(0, static_cast<double>(in.height) / resizing.height, resizing.window.y);
  ScaleMask(in, across, down, 0, workspace, out);
}

void WarpMask(const Raster& in, const op::Warp& warp, KernelBuffer<int32_t>& workspace, const Raster& out) {
  const auto [xx, xy, x0, yx, yy, y0] = warp.matrix;
  if (xy == 0 && yx == 0) return ScaleMask(in, {x0, xx, 0}, {y0, yy, 0}, warp.fill.mask, workspace, out);
  if (!FitsFixedPoint(warp.matrix, out.size())) {
    return WalkMask<double>(in, {xx, xy, x0 + xy * 0.5 + xx * 0.5, yx, yy, y0 + yy * 0.5 + yx * 0.5}, PixelAt,
                            warp.fill.mask, out);
  }
  const auto fix = [](double value) { return static_cast<int64_t>(std::floor(value * 65536 + 0.5)); };
  const auto pixel_at = [](int64_t position, int length) {
    return position >> 16 < length ? static_cast<int>(position >> 16) : -1;
  };
  WalkMask<int64_t>(
      in, {fix(xx), fix(xy), fix(x0 + xx * 0.5 + xy * 0.5), fix(yx), fix(yy), fix(y0 + yx * 0.5 + yy * 0.5)},
      pixel_at, warp.fill.mask, out);
}

}  // namespace shardpack
