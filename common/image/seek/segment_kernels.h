// Entropy-decodes several segments of one JPEG at once.
//
// One stream is slow because each symbol waits for the one before, and its branches cannot be
// predicted. Here a step has no branch but for long codes, so the steps of several lanes overlap.
#pragma once

#include <array>
#include <cstdint>

#include "common/image/seek/huffman.h"
#include "common/image/seek/seek_points.h"

namespace shardpack {

inline constexpr int kLanes = 4;

// A cursor is the number of the last coefficient decoded, counted on through the segment's blocks.
// It starts at the end of an imaginary first block, and may overshoot into a spare last one.
inline constexpr uint32_t kFirstCursor = kBlockSize - 1;
inline constexpr int kCursors = (kMaxSegmentBlocks + 2) * kBlockSize;

// Two blocks that are neighbours in the image, row by row: as the inverse DCT loads them.
inline constexpr int kPairSize = 2 * kBlockSize;

// One image's tables.
struct SegmentTables {
  struct Step {
    uint16_t place = 0;   // Of this cursor's coefficient in Lane::coefficients.
    uint16_t lookup = 0;  // The first entry of the table for the symbol that follows it.
  };

  std::array<HuffmanLookup, 6> lookups;
  std::array<Step, kCursors> steps;
  std::array<HuffmanCode, 6> codes;
};

struct Lane {
  // Every symbol moves the cursor on, so no stream, however wrong, reads further than this.
  static constexpr size_t kMaxSegmentBytes = kCursors * kMaxSymbolBits / 8 + 16;

  alignas(64) std::array<int16_t, kMaxSegmentBlocks * kBlockSize + kPairSize> coefficients;
  std::array<uint8_t, 2 * kMaxSegmentBytes> stream;  // Without stuffing, but with room for it.
  uint32_t position = 0;                             // In bits.
  uint32_t cursor = 0, end = 0;                      // The lane is done when the cursor reaches the end.
};

// Decodes in `count` lanes, 1 or kLanes and none of them done, until one is. A lane may decode one symbol
// past its end. DC coefficients are left as differences.
void DecodeSegments(const SegmentTables& tables, Lane* lanes, int count);

}  // namespace shardpack
