// The inner loops of MakeVectorSegmentDecoder, and their memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "common/codec/seek_points/segment_decoder.h"

namespace shardpack {

// A table has two levels in one array. It is indexed by the first 10 of the next 16 bits, or by the last 10
// if the first 6 are ones, as in nearly all long codes. The second level starts where the first level's
// entries for six ones would be.
inline constexpr int kTableSize = 2048;
inline constexpr int kSecondLevelShift = 0xFC00 - (0xFC00 >> 6);
inline int TableIndex(int leading) { return std::max(leading >> 6, leading - kSecondLevelShift); }

// Packs four bytes, from the lowest up: the code's length, 32 minus the magnitude's length, the symbol's
// whole length, and how far it moves the cursor. An entry of 0 means that the symbol is not in the table.
inline int32_t TableEntry(const HuffmanSymbol& symbol) {
  return symbol.length | (32 - symbol.size) << 8 | (symbol.length + symbol.size) << 16 |
         (symbol.run < 0 ? kBlockSize : symbol.run + 1) << 24;
}

struct VectorMemory {
  // Idle lanes write to a spare place after their coefficients. The padding there also keeps the lanes'
  // coefficients in different cache sets.
  static constexpr int kSparePlace = kMaxSegmentBlocks * kBlockSize, kLaneCoefficients = kSparePlace + 160;
  static constexpr int kIdleCursor = 1;
  static constexpr int kLaneBytes = kMaxSegmentBlocks * kBlockSize * kMaxSymbolBits / 8 + 64;
  // A turn says what a lane decodes next: the offset of a Huffman table, plus the block's number in its MCU.
  static constexpr int kTurnBlockMask = kMaxVectorMcuBlocks - 1;

  // By lane.
  alignas(64) std::array<int32_t, kMaxSlots> positions;  // In `streams`, in bits.
  alignas(64) std::array<int32_t, kMaxSlots> cursors;
  alignas(64) std::array<int32_t, kMaxSlots> ends;  // The last cursor, or 0 in an idle lane.
  alignas(64) std::array<int32_t, kMaxSlots> turns;

  // By a block's number: the turn for its AC coefficients, and that for the next block's DC.
  alignas(64) std::array<int32_t, 16> ac_turns, next_turns;
  std::array<int32_t, CodeSet::kSize * kTableSize> tables;
  CodeSet codes;

  std::array<uint16_t, (1 + kMaxSegmentBlocks) * kBlockSize> places;  // By cursor.
  alignas(64) std::array<std::array<int16_t, kLaneCoefficients>, kMaxSlots> coefficients;
  // Each lane's bytes, without stuffing. A corrupt stream may run over into the next lane's.
  std::array<uint8_t, (kMaxSlots + 1) * kLaneBytes> streams;
};

// Advances all VectorBytes() / 2 lanes until one finishes or a fixed number of symbols is decoded. At least
// one lane must be busy. Returns a bit for each lane that is done.
uint32_t RunVectorLanes(VectorMemory& memory);

}  // namespace shardpack
