#include "common/codec/seek_points/seek_points.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/base/bytes.h"

namespace shardpack {
namespace {

constexpr int kMaxValueBits = 24, kPaddingBits = 3;

// A point is a row of numbers: its distance from the one before, then its predictors.
std::array<int32_t, 4> RowOf(const std::vector<SeekPoint>& points, size_t point) {
  const auto [y, cb, cr] = points[point].predictors;
  return {static_cast<int32_t>(points[point].bit - points[point - 1].bit), y, cb, cr};
}

int CountRestarts(const BaselineJpeg& jpeg) {
  return jpeg.restart_interval == 0 ? 0 : (jpeg.mcus_across() * jpeg.mcus_down() - 1) / jpeg.restart_interval;
}

}  // namespace

std::vector<uint32_t> SeekPoints::InnerRestarts(const BaselineJpeg& jpeg) const {
  std::vector<uint32_t> inner;
  const int count = CountRestarts(jpeg), across = jpeg.mcus_across();
  for (int restart = 0; restart < count; ++restart) {
    if ((restart + 1) * jpeg.restart_interval % across % interval != 0) inner.push_back(restart);
  }
  return inner;
}

// The first point is always at bit 0 with predictors of 0, and is left out.
std::string SeekPoints::Pack(const BaselineJpeg& jpeg, double most_bytes) const {
  std::array<int32_t, 4> least, most, widths{};
  least.fill(INT16_MAX);
  most.fill(INT16_MIN);
  for (size_t point = 1; point < points.size(); ++point) {
    const std::array<int32_t, 4> row = RowOf(points, point);
    for (int column = 0; column < 4; ++column)
      least[column] = std::min(least[column], row[column]),
      most[column] = std::max(most[column], row[column]);
  }
  std::string record(1, static_cast<char>(interval));
  AppendVarint(record, jpeg.scan.size());
  const std::vector<uint32_t> inner = InnerRestarts(jpeg);
  uint64_t bits = inner.size() * kPaddingBits;
  for (int column = 0; column <= jpeg.component_count; ++column) {
    widths[column] = std::bit_width<uint32_t>(std::max(most[column], least[column]) - least[column]);
    AppendLittle<uint8_t>(record, widths[column]);
    AppendLittle<int16_t>(record, least[column]);
    bits += (points.size() - 1) * widths[column];
  }
  uint64_t position = 8 * record.size();
  const size_t size = CeilDiv<uint64_t>(position + bits, 8);
  if (size > most_bytes) return "";

  record.resize(size + sizeof(uint32_t));
  uint32_t pending = 0;
  const auto put = [&](uint32_t value, int width) {
    pending |= value << position % 8;
    std::memcpy(&record[position / 8], &pending, sizeof(pending));
    pending >>= (position % 8 + width) / 8 * 8;
    position += width;
  };
  for (size_t point = 1; point < points.size(); ++point) {
    const std::array<int32_t, 4> row = RowOf(points, point);
    for (int column = 0; column <= jpeg.component_count; ++column)
      put(row[column] - least[column], widths[column]);
  }
  for (const uint32_t restart : inner) put(paddings[restart], kPaddingBits);
  record.resize(size);
  return record;
}

bool SeekPoints::Unpack(std::string_view record, const BaselineJpeg& jpeg) {
  ByteReader reader(record);
  interval = reader.Little<uint8_t>();
  if (interval == 0 || interval % 2 != 0 || interval * jpeg.mcu_blocks() > kMaxSegmentBlocks) return false;
  if (reader.Varint() != jpeg.scan.size()) return false;
  std::array<int, 4> bases{}, widths{};
  uint64_t point_bits = 0;
  for (int column = 0; column <= jpeg.component_count; ++column) {
    point_bits += widths[column] = reader.Little<uint8_t>();
    bases[column] = reader.Little<int16_t>();
    if (widths[column] > kMaxValueBits) return false;
  }
  const uint64_t count = static_cast<uint64_t>(PerRow(jpeg)) * jpeg.mcus_down(),
                 scan_bits = 8 * jpeg.scan.size();
  if (!reader.ok() || bases[0] < 1 || count > scan_bits) return false;
  const std::vector<uint32_t> inner = InnerRestarts(jpeg);
  if (reader.remaining() != CeilDiv<uint64_t>((count - 1) * point_bits + inner.size() * kPaddingBits, 8))
    return false;
  const std::string padded = std::string(reader.Bytes(reader.remaining())).append(sizeof(uint32_t), '\0');
  uint64_t position = 0;
  const auto take = [&](int width) {
    const uint32_t bits = LoadLittle<uint32_t>(padded.data() + position / 8) >> (position % 8);
    position += width;
    return static_cast<int>(bits & ((1u << width) - 1));
  };
  const auto next = [&](int column) { return bases[column] + take(widths[column]); };
  points.assign(count, {});
  for (size_t point = 1; point < count; ++point) {
    points[point].bit = points[point - 1].bit + next(0);
    for (int i = 0; i < jpeg.component_count; ++i)
      points[point].predictors[i] = static_cast<int16_t>(next(i + 1));
  }
  paddings.assign(CountRestarts(jpeg), 0);
  for (const uint32_t restart : inner) paddings[restart] = take(kPaddingBits);
  return points.back().bit < scan_bits;
}

}  // namespace shardpack
