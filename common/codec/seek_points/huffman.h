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
// No longer symbol is in a lookup, so that several in a row fit one load from the stream.
inline constexpr int kMaxLookupSymbolBits = 18;
using HuffmanLookup = std::array<HuffmanEntry, 1 << kLookupBits>;

// The next 57 or more bits of a stream without stuffing, from the top bit down.
inline uint64_t PeekBits(const uint8_t* stream, uint64_t position) {
  return __builtin_bswap64(LoadLittle<uint64_t>(stream + position / 8)) << (position % 8);
}

inline int16_t CoefficientOf(uint64_t window, uint32_t bits, int bias) {
  return static_cast<int16_t>((window >> (-bits & 63)) + bias);
}

struct HuffmanSymbol {
  uint32_t code = 0;
  int length = 0;  // Of the code.
  int size = -1;   // Of the magnitude. -1 stands for anything that 8-bit JPEG does not allow.
  int run = 0;     // As in HuffmanEntry.
};

class HuffmanCode {
 public:
  // `code` is 16 counts and as many symbols, up to 256. False if it is no valid code.
  bool Assign(std::string_view code, bool is_dc);
  // Whether the last Assign took this very code. Many files have the standard ones.
  bool Is(std::string_view code, bool is_dc) const {
    return is_dc == is_dc_ && code == std::string_view(code_.data(), code_size_);
  }

  // In the order of their codes.
  template <typename Visit>
  void ForEachSymbol(Visit visit) const {
    for (int length = 1; length <= 16; ++length) {
      for (uint32_t code = limits_[length - 1] >> (16 - length); code < limits_[length] >> (16 - length);
           ++code)
        visit(SymbolFor(code, length));
    }
  }

  // The symbol that a window starts with.
  HuffmanSymbol Find(uint64_t window) const;

  void Fill(HuffmanLookup& lookup) const;
  // For what the lookup cannot tell. `bits` is 0 if the window starts with nothing that is allowed.
  HuffmanEntry DecodeLong(uint64_t window) const;

 private:
  HuffmanSymbol SymbolFor(uint32_t code, int length) const {
    const auto symbol = static_cast<uint8_t>(code_[static_cast<int32_t>(code) + offsets_[length]]);
    const int size = symbol % 16, run = symbol / 16;
    const bool allowed = size <= (is_dc_ ? 11 : 10) && (size != 0 || run == 0 || run == 15);
    return {code, length, allowed ? size : -1, !is_dc_ && symbol == 0 ? -1 : run};
  }

  // By length: the first 16 bits that are no such code, and what turns such a code into its symbol's
  // position.
  std::array<uint32_t, 17> limits_{};
  std::array<int32_t, 17> offsets_{};
  std::array<char, 16 + 256> code_{};
  size_t code_size_ = 0;
  bool is_dc_ = false;
};

}  // namespace shardpack
