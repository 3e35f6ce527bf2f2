#include "reader/cpu/levels.h"

#include <algorithm>
#include <numeric>

namespace shardpack {
namespace {

using Table = std::array<uint8_t, 256>;
using Histogram = std::array<uint32_t, 256>;

Table Unchanged() {
  Table table;
  std::iota(table.begin(), table.end(), 0);
  return table;
}

Table Stretched(LevelRange range) {
  if (range.most <= range.least) return Unchanged();
  const double scale = 255.0 / (range.most - range.least), offset = -range.least * scale;
  Table table;
  for (int level = 0; level < 256; ++level)
    table[level] = std::clamp(static_cast<int>(level * scale + offset), 0, 255);
  return table;
}

Table Equalized(const Histogram& counts, size_t pixels) {
  const uint32_t brightest = *std::find_if(counts.rbegin(), counts.rend(), [](uint32_t n) { return n != 0; });
  const uint32_t per_level = (pixels - brightest) / 255;
  if (per_level == 0) return Unchanged();
  Table table;
  uint32_t darker = per_level / 2;
  for (int level = 0; level < 256; darker += counts[level++])
    table[level] = std::min(darker / per_level, 255u);
  return table;
}

void MapLevels(const Raster& image, const std::array<Table, 3>& tables) {
  // Two pixels at a time; an odd one out is paired with the slack.
  for (uint8_t *pair = image.data, *end = pair + image.bytes(); pair < end; pair += 6) {
#pragma GCC unroll 6
    for (int i = 0; i < 6; ++i) pair[i] = tables[i % 3][pair[i]];
  }
}

}  // namespace

void StretchLevels(const Raster& image, const std::array<LevelRange, 3>& ranges) {
  const std::array<Table, 3> tables = {Stretched(ranges[0]), Stretched(ranges[1]), Stretched(ranges[2])};
  // Most photographs already use every level.
  if (tables != std::array{Unchanged(), Unchanged(), Unchanged()}) MapLevels(image, tables);
}

void EqualizeLevels(const Raster& image) {
  // Use several histograms: neighbours are often equal, and increments of one counter wait for each other.
  constexpr size_t kHistograms = 12;
  Histogram counts[kHistograms] = {};
  const uint8_t* levels = image.data;
  const size_t bytes = image.bytes();
  size_t done = 0;
  for (; done + kHistograms <= bytes; done += kHistograms) {
#pragma GCC unroll 12
    for (size_t i = 0; i < kHistograms; ++i) ++counts[i][levels[done + i]];
  }
  for (; done < bytes; ++done) ++counts[done % 3][levels[done]];
  for (size_t i = 3; i < kHistograms; ++i) {
    for (int level = 0; level < 256; ++level) counts[i % 3][level] += counts[i][level];
  }
  const size_t pixels = image.pixels();
  MapLevels(image,
            {Equalized(counts[0], pixels), Equalized(counts[1], pixels), Equalized(counts[2], pixels)});
}

}  // namespace shardpack
