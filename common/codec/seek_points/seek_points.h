// One JPEG's seek points, and their packed form (docs/reference/format.md).
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/codec/seek_points/baseline_jpeg.h"

namespace shardpack {

// A segment is the MCUs from one point to the next, or to the end of their row.
inline constexpr int kMaxSegmentBlocks = 96;

struct SeekPoint {
  uint64_t bit = 0;                     // From the start of the scan, stuffed bytes included.
  std::array<int16_t, 3> predictors{};  // Each component's last DC value.
};

struct SeekPoints {
  int interval = 0;               // MCUs from one point to the next. It is even.
  std::vector<SeekPoint> points;  // Row by row, each row starting with one.
  // The unused bits before each restart marker. Only those of markers within a segment are packed.
  std::vector<uint8_t> paddings;

  int PerRow(const BaselineJpeg& jpeg) const { return (jpeg.mcus_across() + interval - 1) / interval; }

  // The numbers of the restart markers that are at no point.
  std::vector<uint32_t> InnerRestarts(const BaselineJpeg& jpeg) const;

  // Empty if the record would be larger than `most_bytes`.
  std::string Pack(const BaselineJpeg& jpeg, double most_bytes = HUGE_VAL) const;
  // False unless the record has the right shape for the image, and every point lies in its scan.
  bool Unpack(std::string_view record, const BaselineJpeg& jpeg);
};

}  // namespace shardpack
