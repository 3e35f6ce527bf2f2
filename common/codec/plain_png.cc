#include "common/codec/plain_png.h"

#include <algorithm>
#include <cstring>

#include "common/codec/png_chunks.h"
#include "common/codec/png_filters.h"

namespace shardpack {
namespace {

constexpr size_t kInflatedAtOnce = 128 * 1024;

// `chunks` is at the IDAT chunk that the inflater has, or before the first.
bool Inflate(PngChunks& chunks, inflate_state& inflater, uint8_t* out, size_t bytes) {
  inflater.next_out = out;
  inflater.avail_out = bytes;
  for (bool has_begun = chunks.type() == "IDAT";; has_begun = true) {
    if (has_begun && isal_inflate(&inflater) != ISAL_DECOMP_OK) return false;
    if (inflater.avail_out == 0) return true;
    if (inflater.avail_in != 0 || !chunks.Next()) return false;
    while (!has_begun && chunks.type() != "IDAT" && chunks.Next()) continue;
    if (chunks.type() != "IDAT" || !chunks.is_intact()) return false;
    inflater.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(chunks.data().data()));
    inflater.avail_in = chunks.data().size();
  }
}

void CopyAsRgb(const uint8_t* pixels, int channels, int count, const std::optional<Rgb>& background,
               uint8_t* rgb) {
  if (channels == 4) return FlattenRow(pixels, count, background, rgb);
  if (channels == 3) return static_cast<void>(std::memcpy(rgb, pixels, size_t{3} * count));
  for (int x = 0; x < count; ++x, pixels += channels, rgb += 3) std::memset(rgb, *pixels, 3);
}

}  // namespace

bool PlainPngDecoder::Decode(std::string_view png, const Box& box, const std::optional<Rgb>& background,
                             RgbBuffer& buffer) {
  constexpr int kChannelsByColourType[] = {1, 0, 3, 0, 2, 0, 4};
  PngChunks chunks(png);
  if (!CanUnfilter() || !chunks.Next() || chunks.type() != "IHDR") return false;
  const std::string_view header = chunks.data();
  const int channels = kChannelsByColourType[static_cast<uint8_t>(header[9])];
  if (header[8] != 8 || channels == 0 || header[12] != 0 || (background && channels != 4)) return false;

  const size_t stride = 1 + size_t{1} * channels * BigEndian(header.substr(0, 4));
  const size_t bytes = size_t{1} * channels * (box.x + box.width);
  const int rows_at_once = CeilDiv(kInflatedAtOnce, stride), end = box.y + box.height;
  uint8_t* const filtered = filtered_.Reserve(rows_at_once * stride + kFilterSlack);
  uint8_t *above = rows_.Reserve(2 * (bytes + kFilterSlack)), *row = above + bytes + kFilterSlack;
  std::memset(above, 0, bytes + kFilterSlack);
  buffer.Reset(box.width, box.height);
  isal_inflate_init(&inflater_);
  inflater_.crc_flag = ISAL_ZLIB;
  for (int y = 0; y < end; ++y, std::swap(above, row)) {
    if (y % rows_at_once == 0 &&
        !Inflate(chunks, inflater_, filtered, std::min(rows_at_once, end - y) * stride))
      return false;
    if (!Unfilter(filtered + y % rows_at_once * stride, above, channels, bytes, row)) return false;
    if (y >= box.y)
      CopyAsRgb(row + size_t{1} * channels * box.x, channels, box.width, background, buffer.row(y - box.y));
  }
  return true;
}

}  // namespace shardpack
