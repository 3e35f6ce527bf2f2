// Huffman tables that turn a coefficient's code and magnitude bits into its value with one shift and one add.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "common/base/bytes.h"
#include "common/codec/seek_points/jpeg_arithmetic.h"

namespace shardpack {

// How to decode the symbol that starts with some bits. The lookup covers the code and the sign bit after it,
// so the coefficient is all of the symbol's bits, read as a number, plus `bias`.
struct HuffmanEntry {
  uint8_t bits = 0;  // The length of the code plus the magnitude. 0 if the symbol is not in the table.
  int8_t run = 0;    // Zeros before the coefficient; -1 ends the block.
  int16_t bias = 0;
};

inline constexpr int kLookupBits = 10;
inline constexpr int kMaxSymbolBits = 16 + 11;
// Longer symbols are left out of the lookup, so that several in a row fit in one load from the stream.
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
  // Whether this is the code that Assign last took. Many files use the standard codes, so tables are reused.
  bool Is(std::string_view code, bool is_dc) const {
    return is_dc == is_dc_ && code == std::string_view(code_.bytes, code_size_);
  }

  const CanonicalCode& canonical() const { return code_; }

  // Calls `visit` for each symbol whose code has up to `longest` bits, in the order of their codes.
  template <typename Visit>
  void ForEachSymbol(int longest, Visit visit) const {
    for (int length = 1; length <= longest; ++length) {
      for (uint32_t code = code_.limits[length - 1] >> (16 - length);
           code < code_.limits[length] >> (16 - length); ++code)
        visit(SymbolFor(code, length));
    }
  }

  // The symbol that a window starts with.
  HuffmanSymbol Find(uint64_t window) const;

  void Fill(HuffmanLookup& lookup) const;
  // Decodes a symbol that is not in the lookup. `bits` is 0 if the window starts with no valid symbol.
  HuffmanEntry DecodeLong(uint64_t window) const;

 private:
  HuffmanSymbol SymbolFor(uint32_t code, int length) const {
    const uint8_t symbol = code_.Symbol(code, length);
    const int size = symbol % 16, run = symbol / 16;
    const bool allowed = size <= (is_dc_ ? 11 : 10) && (size != 0 || run == 0 || run == 15);
    return {code, length, allowed ? size : -1, !is_dc_ && symbol == 0 ? -1 : run};
  }

  CanonicalCode code_{};
  size_t code_size_ = 0;
  bool is_dc_ = false;
};

}  // namespace shardpack
