#include "common/codec/seek_points/block_walker.h"

#include <algorithm>

namespace shardpack {
namespace {

// Limits the sum of a block's squared coefficients. Real blocks have a norm of up to about 1,024. Above
// 2,000, 16-bit inverse DCTs can overflow, each in its own way, so such a file is left to libjpeg.
constexpr int64_t kMaxBlockEnergy = int64_t{2000} * 2000, kIrregularBlock = -1;

// A skip adds up three numbers for its symbols. From the lowest bit on, they are their bits, how far they
// advance in the block, and a bound on their squared coefficients. The end of a block advances by 128.
constexpr int kAdvanceShift = 6, kEnergyShift = 14;
constexpr uint32_t kEndOfBlock = 128, kNoSkip = (kEndOfBlock - 1) << kAdvanceShift;

// Zero for the rare symbols that could make a sum overflow.
uint32_t SkipOf(const HuffmanSymbol& symbol) {
  if (symbol.size < 0 || symbol.size > 8 || symbol.run >= 5 * symbol.length) return 0;
  const uint32_t largest = (1u << symbol.size) - 1, advance = symbol.run < 0 ? kEndOfBlock : symbol.run + 1;
  return (symbol.length + symbol.size) | advance << kAdvanceShift | largest * largest << kEnergyShift;
}

}  // namespace

class BlockWalker::Symbols {
 public:
  Symbols(const uint8_t* stream, uint64_t position)
      : stream_(stream), position_(position), window_(PeekBits(stream, position)), leading_(window_) {}

  uint64_t position() const { return position_; }
  uint32_t Peek(int bits) const { return leading_ >> (64 - bits); }

  // Up to 19 bits.
  void Skip(uint32_t bits) {
    leading_ = window_ << bits;
    window_ = PeekBits(stream_, position_) << bits;
    position_ += bits;
  }

  // An entry of no bits stands for an invalid code.
  HuffmanEntry Take(const HuffmanLookup& lookup, const HuffmanCode& code, int16_t& coefficient) {
    HuffmanEntry entry = lookup[Peek(kLookupBits)];
    if (entry.bits == 0) [[unlikely]] {
      entry = code.DecodeLong(window_);
    }
    coefficient = CoefficientOf(window_, entry.bits, entry.bias);
    Skip(entry.bits);
    leading_ = window_;
    return entry;
  }

 private:
  const uint8_t* stream_;
  uint64_t position_;
  // The next 30 bits or more, and the next 11 or more. They come from loads one and two steps back, so that
  // no lookup waits for a load from the stream.
  uint64_t window_, leading_;
};

// The table for some bits is made from the shorter tables, which cover what is left after a first symbol.
void BlockWalker::FillSkips(const HuffmanCode& code, Skips& skips) {
  skips.fill(0);
  for (int bits = 1; bits <= kSkipBits; ++bits) {
    code.ForEachSymbol(bits, [&](const HuffmanSymbol& symbol) {
      const uint32_t skip = SkipOf(symbol);
      uint32_t* const first = &skips[(1 << bits) + (symbol.code << (bits - symbol.length))];
      const int count = 1 << (bits - symbol.length), left = bits - symbol.length - symbol.size;
      if (skip == 0 || symbol.run < 0 || left <= 0) return static_cast<void>(std::fill_n(first, count, skip));
      const uint32_t* const rest = &skips[1 << left];
      for (int i = 0; i < count; i += 1 << left)
        std::transform(rest, rest + (1 << left), first + i, [&](uint32_t more) { return skip + more; });
    });
  }
  std::replace(skips.begin() + (1 << kSkipBits), skips.end(), 0u, kNoSkip);
}

bool BlockWalker::Prepare(const BaselineJpeg& jpeg) {
  const auto fill = [&](int number) {
    codes_[number].Fill(lookups_[number]);
    if (number % 2 != 0) FillSkips(codes_[number], skips_[number / 2]);
  };
  if (!codes_.Assign(jpeg, fill)) return false;
  for (int i = 0; i < jpeg.component_count; ++i) {
    const int dc = codes_.dc_number(i), ac = codes_.ac_number(i);
    Coding& coding = codings_[i] = {&lookups_[dc],
                                    &lookups_[ac],
                                    &codes_[dc],
                                    &codes_[ac],
                                    &skips_[ac / 2][1 << kSkipBits],
                                    jpeg.components[i].quantizer.data()};
    for (int k = 1; k < kBlockSize; ++k)
      coding.squares[k] =
          std::max<uint32_t>(coding.squares[k - 1], coding.quantizer[k] * coding.quantizer[k]);
  }
  layout_ = SegmentLayout(jpeg, 2);
  return true;
}

inline int64_t BlockWalker::BoundAcEnergy(Symbols& symbols, const Coding& coding) {
  constexpr uint32_t kLast = kBlockSize - 1;
  int64_t energy = 0;
  for (uint32_t index = 0;;) {
    const uint32_t skip = coding.skips[symbols.Peek(kSkipBits)], advance = skip >> kAdvanceShift & 0xFF;
    const auto take = [&](uint32_t next) {
      symbols.Skip(skip % (1 << kAdvanceShift));
      energy += int64_t{skip >> kEnergyShift} * coding.squares[index = next];
    };
    if (index + advance < kLast) [[likely]] {
      take(index + advance);
      continue;
    }
    // One branch for both ways in which a block ends, since which of them comes cannot be predicted.
    if (const uint32_t next = index + advance % kEndOfBlock; next + advance / kEndOfBlock <= kLast) {
      take(next);
      return energy;
    }
    // The skip may reach into the next block.
    int16_t coefficient = 0;
    const HuffmanEntry entry = symbols.Take(*coding.ac_lookup, *coding.ac_code, coefficient);
    if (entry.run < 0) return energy;
    index += entry.run + 1;
    if (entry.bits == 0 || index > kLast) return kIrregularBlock;
    energy += int64_t{coefficient} * coefficient * coding.squares[index];
    if (index == kLast) return energy;
  }
}

// For a block that is known to be regular.
int64_t BlockWalker::ExactAcEnergy(Symbols symbols, const Coding& coding) {
  int64_t energy = 0;
  int16_t coefficient = 0;
  for (int index = 0; index < kBlockSize - 1;) {
    const HuffmanEntry entry = symbols.Take(*coding.ac_lookup, *coding.ac_code, coefficient);
    if (entry.run < 0) break;
    const int64_t value = coefficient * coding.quantizer[index += entry.run + 1];
    energy += value * value;
  }
  return energy;
}

bool BlockWalker::WalkMcu(const uint8_t* stream, SeekPoint& at) const {
  Symbols symbols(stream, at.bit);
  for (int block = 0; block < layout_.mcu_blocks; ++block) {
    const int component = layout_.components[block];
    const Coding& coding = codings_[component];
    int16_t difference = 0;
    if (symbols.Take(*coding.dc_lookup, *coding.dc_code, difference).bits == 0) return false;
    const int64_t dc = (at.predictors[component] += difference) * coding.quantizer[0];
    const uint64_t start = symbols.position();
    const int64_t bound = BoundAcEnergy(symbols, coding), room = kMaxBlockEnergy - dc * dc;
    if (bound == kIrregularBlock || (bound > room && ExactAcEnergy({stream, start}, coding) > room))
      return false;
  }
  at.bit = symbols.position();
  return true;
}

}  // namespace shardpack
