// The inner loops of MakeVectorSegmentDecoder, and their memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "common/codec/seek_points/segment_decoder.h"

namespace shardpack {

// A table has two levels in one array: the first 10 bits of the next 16, or the last 10 if the first 6 are
// ones, as they are in nearly all long codes. The second level starts where the first would have those.
inline constexpr int kTableSize = 2048;
inline constexpr int kSecondLevelShift = 0xFC00 - (0xFC00 >> 6);
inline int TableIndex(int leading) { return std::max(leading >> 6, leading - kSecondLevelShift); }

// From the low byte up: the code's length, 32 less the magnitude's size, all of the symbol's bits, and how
// far it moves the cursor. 0 where the table cannot tell.
inline int32_t TableEntry(const HuffmanSymbol& symbol) {
  return symbol.length | (32 - symbol.size) << 8 | (symbol.length + symbol.size) << 16 |
         (symbol.run < 0 ? kBlockSize : symbol.run + 1) << 24;
}

struct VectorMemory {
  // Idle lanes write to the spare place at the end. It also keeps lanes out of each other's sets of the
  // cache.
  static constexpr int kSparePlace = kMaxSegmentBlocks * kBlockSize, kLaneCoefficients = kSparePlace + 160;
  static constexpr int kIdleCursor = 1;
  static constexpr int kLaneBytes = kMaxSegmentBlocks * kBlockSize * kMaxSymbolBits / 8 + 64;
  // A turn is the start of a table plus the number of a block within its MCU.
  static constexpr int kTurnBlockMask = 7;

  // By lane.
  alignas(64) std::array<int32_t, kMaxLanes> positions;  // In `streams`, in bits.
  alignas(64) std::array<int32_t, kMaxLanes> cursors;
  alignas(64) std::array<int32_t, kMaxLanes> ends;  // The last cursor, or 0 in an idle lane.
  alignas(64) std::array<int32_t, kMaxLanes> turns;

  // By a block's number: the turn for its AC coefficients, and that for the next block's DC.
  alignas(64) std::array<int32_t, 16> ac_turns, next_turns;
  std::array<int32_t, CodeSet::kSize * kTableSize> tables;
  CodeSet codes;

  std::array<uint16_t, (1 + kMaxSegmentBlocks) * kBlockSize> places;  // By cursor.
  alignas(64) std::array<std::array<int16_t, kLaneCoefficients>, kMaxLanes> coefficients;
  // Without stuffing. A wrong stream may spill into the next lane's.
  std::array<uint8_t, (kMaxLanes + 1) * kLaneBytes> streams;
};

// Steps VectorBytes() / 2 lanes, of which one at least is not idle, until some are done or for a
// while. Returns those that are done.
uint32_t RunVectorLanes(VectorMemory& memory);

}  // namespace shardpack
