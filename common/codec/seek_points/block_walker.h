// Steps over the blocks of a JPEG's scan, and checks them, without keeping their coefficients.
#pragma once

#include <array>
#include <cstdint>

#include "common/codec/seek_points/segment_decoder.h"

namespace shardpack {

class BlockWalker {
 public:
  // A stream needs this many readable bytes after the last place where a walk may start.
  static constexpr size_t kSlackBytes = kMaxMcuBlocks * (kBlockSize * kMaxSymbolBits / 8 + 1) + 16;

  // False if one of the image's codes is invalid. `jpeg` must outlive the walks.
  bool Prepare(const BaselineJpeg& jpeg);

  // Moves a point in a stream without stuffing past one MCU. False if that is irregular.
  bool WalkMcu(const uint8_t* stream, SeekPoint& at) const;

 private:
  // A skip covers all AC symbols whose codes lie within the next kSkipBits, which are two on average.
  static constexpr int kSkipBits = 11;
  // It has a table for each number of bits up to kSkipBits, where 2 to that number is both start and size.
  using Skips = std::array<uint32_t, 2 << kSkipBits>;
  struct Coding {
    const HuffmanLookup *dc_lookup, *ac_lookup;
    const HuffmanCode *dc_code, *ac_code;
    const uint32_t* skips;
    const int16_t* quantizer;
    std::array<uint32_t, kBlockSize> squares;  // Of the largest AC step up to each position.
  };
  class Symbols;

  static void FillSkips(const HuffmanCode& code, Skips& skips);
  static int64_t BoundAcEnergy(Symbols& symbols, const Coding& coding);
  static int64_t ExactAcEnergy(Symbols symbols, const Coding& coding);

  CodeSet codes_;
  std::array<HuffmanLookup, CodeSet::kSize> lookups_;
  std::array<Skips, CodeSet::kSize / 2> skips_;
  std::array<Coding, 3> codings_;
  SegmentLayout layout_;
};

}  // namespace shardpack
