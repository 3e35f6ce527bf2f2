// Huffman tables that turn a coefficient's code and magnitude bits into its value with one shift and one add.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "common/base/bytes.h"

namespace shardpack {

// What some leading bits stand for. The lookup covers a code and the first bit after it, the sign,
// so the coefficient is simply the symbol's bits, as a number, plus a constant.
struct HuffmanEntry {
  uint8_t bits = 0;  // Of the code and the magnitude together. 0 where the table cannot tell.
  int8_t run = 0;    // Zeros before the coefficient; -1 ends the block.
  int16_t bias = 0;
};

inline constexpr int kLookupBits = 10;
inline constexpr int kMaxSymbolBits = 16 + 11;
using HuffmanLookup = std::array<HuffmanEntry, 1 << kLookupBits>;

// The next 57 or more bits of a stream without stuffing, from the top bit down.
inline uint64_t PeekBits(const uint8_t* stream, uint64_t position) {
  return __builtin_bswap64(LoadLittle<uint64_t>(stream + position / 8)) << (position % 8);
}

inline int16_t CoefficientOf(uint64_t window, uint32_t bits, int bias) {
  return static_cast<int16_t>((window >> (-bits & 63)) + bias);
}

class HuffmanCode {
 public:
  // `code` is 16 counts and as many symbols. False if it is no valid code.
  bool Build(std::string_view code, bool is_dc, HuffmanLookup& lookup);

  // For what the lookup cannot tell. `bits` is 0 if the window starts with nothing that 8-bit JPEG allows.
  HuffmanEntry DecodeLong(uint64_t window) const;

 private:
  HuffmanEntry EntryFor(uint32_t code, int length, uint8_t symbol, bool positive) const;

  // By length: the first 16 bits that are no such code, and what turns such a code into its symbol's
  // position.
  std::array<uint32_t, 17> limits_{};
  std::array<int32_t, 17> offsets_{};
  const char* symbols_ = nullptr;
  bool is_dc_ = false;
};

}  // namespace shardpack
