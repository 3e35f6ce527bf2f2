#include "common/image/seek/huffman.h"

#include <algorithm>

namespace shardpack {

bool HuffmanCode::Build(std::string_view code, bool is_dc, HuffmanLookup& lookup) {
  symbols_ = code.data() + 16;
  is_dc_ = is_dc;
  auto next_entry = lookup.begin();
  uint32_t next_code = 0;
  int position = 0;
  for (int length = 1; length <= 16; ++length, next_code *= 2) {
    const uint32_t end = next_code + static_cast<uint8_t>(code[length - 1]);
    // No code may be all ones.
    if (end >= 1u << length) return false;
    limits_[length] = end << (16 - length);
    offsets_[length] = position - static_cast<int32_t>(next_code);
    for (; next_code < end; ++next_code) {
      const auto symbol = static_cast<uint8_t>(symbols_[position++]);
      if (is_dc && symbol > 15) return false;
      if (length == kLookupBits)
        *next_entry++ = symbol % 16 == 0 ? EntryFor(next_code, length, symbol, false) : HuffmanEntry();
      if (length >= kLookupBits) continue;
      for (const bool positive : {false, true}) {
        next_entry = std::fill_n(next_entry, 1 << (kLookupBits - length - 1),
                                 EntryFor(next_code, length, symbol, positive));
      }
    }
  }
  std::fill(next_entry, lookup.end(), HuffmanEntry());
  return true;
}

HuffmanEntry HuffmanCode::DecodeLong(uint64_t window) const {
  const uint32_t leading = window >> 48;
  if (leading < limits_[kLookupBits - 1] || leading >= limits_[16]) return {};
  int length = kLookupBits;
  for (int longer = kLookupBits; longer < 16; ++longer) length += leading >= limits_[longer];
  const uint32_t code = leading >> (16 - length);
  return EntryFor(code, length, symbols_[static_cast<int32_t>(code) + offsets_[length]],
                  (window << length) >> 63 != 0);
}

HuffmanEntry HuffmanCode::EntryFor(uint32_t code, int length, uint8_t symbol, bool positive) const {
  const int size = symbol % 16, run = symbol / 16;
  if (size > (is_dc_ ? 11 : 10) || (size == 0 && run != 0 && run != 15)) return {};
  const uint32_t negative_offset = positive ? 0 : (1u << size) - 1;
  return {static_cast<uint8_t>(length + size), static_cast<int8_t>(!is_dc_ && symbol == 0 ? -1 : run),
          static_cast<int16_t>(-(code << size) - negative_offset)};
}

}  // namespace shardpack
