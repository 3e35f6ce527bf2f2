#include "common/codec/seek_points/huffman.h"

#include <algorithm>

namespace shardpack {
namespace {

HuffmanEntry EntryFor(const HuffmanSymbol& symbol, bool positive) {
  if (symbol.size < 0) return {};
  const uint32_t negative_offset = positive ? 0 : (1u << symbol.size) - 1;
  return {static_cast<uint8_t>(symbol.length + symbol.size), static_cast<int8_t>(symbol.run),
          static_cast<int16_t>(-(symbol.code << symbol.size) - negative_offset)};
}

}  // namespace

bool HuffmanCode::Assign(std::string_view code, bool is_dc) {
  code_size_ = 0;
  is_dc_ = is_dc;
  uint32_t first = 0;
  int position = 16;
  for (int length = 1; length <= 16; ++length) {
    const int count = static_cast<uint8_t>(code[length - 1]);
    // No code may be all ones.
    if (first + count >= 1u << length) return false;
    code_.limits[length] = (first + count) << (16 - length);
    code_.offsets[length] = position - static_cast<int32_t>(first);
    position += count;
    first = 2 * (first + count);
  }
  if (is_dc && std::any_of(code.begin() + 16, code.end(), [](uint8_t symbol) { return symbol > 15; }))
    return false;
  code_size_ = code.copy(code_.bytes, sizeof(code_.bytes));
  return true;
}

HuffmanSymbol HuffmanCode::Find(uint64_t window) const {
  const uint32_t leading = window >> 48;
  if (leading >= code_.limits[16]) return {};
  int length = 1;
  if (leading >= code_.limits[kLookupBits - 1]) [[likely]] {
    length = kLookupBits;
    for (int longer = kLookupBits; longer < 16; ++longer) length += leading >= code_.limits[longer];
  } else {
    while (leading >= code_.limits[length]) ++length;
  }
  return SymbolFor(leading >> (16 - length), length);
}

void HuffmanCode::Fill(HuffmanLookup& lookup) const {
  auto next = lookup.begin();
  ForEachSymbol(kLookupBits, [&](HuffmanSymbol symbol) {
    if (symbol.length + symbol.size > kMaxLookupSymbolBits) symbol.size = -1;
    if (symbol.length == kLookupBits) {
      *next++ = symbol.size == 0 ? EntryFor(symbol, false) : HuffmanEntry();
      return;
    }
    for (const bool positive : {false, true})
      next = std::fill_n(next, 1 << (kLookupBits - symbol.length - 1), EntryFor(symbol, positive));
  });
  std::fill(next, lookup.end(), HuffmanEntry());
}

HuffmanEntry HuffmanCode::DecodeLong(uint64_t window) const {
  const HuffmanSymbol symbol = Find(window);
  return EntryFor(symbol, (window << symbol.length) >> 63 != 0);
}

}  // namespace shardpack
