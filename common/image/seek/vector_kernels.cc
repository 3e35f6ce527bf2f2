#include "common/image/seek/vector_kernels.h"

#include <utility>

// Highway compiles this file once for each vector unit.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/image/seek/vector_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

// After foreach_target.h.
#include "common/image/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

#if SHARDPACK_VECTOR_BYTES < 32

// Highway wants a function for every target.
uint32_t RunVectorLanesKernel(VectorMemory&) { HWY_ABORT("no gathers"); }

#else

constexpr int kWidth = kVectorBytes / 4;
using Ints = Sums;

HWY_INLINE Ints All(int32_t value) { return hn::Set(d32, value); }

// These shift in zeros. On x86, a shift by 32 leaves nothing.
HWY_INLINE Ints Up(Ints bits, Ints count) { return As<int32_t>(As<uint32_t>(bits) << As<uint32_t>(count)); }
HWY_INLINE Ints Down(Ints bits, Ints count) { return As<int32_t>(As<uint32_t>(bits) >> As<uint32_t>(count)); }
template <int kCount>
HWY_INLINE Ints Down(Ints bits) {
  return As<int32_t>(hn::ShiftRight<kCount>(As<uint32_t>(bits)));
}

template <int kByte>
HWY_INLINE Ints ByteOf(Ints entry) {
  return hn::And(Down<8 * kByte>(entry), All(0xFF));
}

// Both address `base` plus kScale times each index, in bytes. At 512 bits they are spelled out, to keep the
// indices in the first 16 registers: Bochs 2.7, which checks this code, refuses the others.
template <int kScale>
HWY_INLINE Ints Gather(const void* base, Ints indices) {
#if SHARDPACK_VECTOR_BYTES == 64
  Ints values = All(0);
  __mmask16 lanes = 0xFFFF;
  asm("vpgatherdd (%2,%3,%c4), %0%{%1%}"
      : "+&v"(values.raw), "+Yk"(lanes)
      : "r"(base), "x"(indices.raw), "i"(kScale)
      : "memory");
  return values;
#else
  return hn::GatherOffset(d32, static_cast<const int32_t*>(base), hn::Mul(indices, All(kScale)));
#endif
}

template <int kScale>
HWY_INLINE void Scatter(Ints values, void* base, Ints indices) {
#if SHARDPACK_VECTOR_BYTES == 64
  __mmask16 lanes = 0xFFFF;
  asm volatile("vpscatterdd %1, (%2,%3,%c4)%{%0%}"
               : "+Yk"(lanes)
               : "v"(values.raw), "r"(base), "x"(indices.raw), "i"(kScale)
               : "memory");
#else
  hn::ScatterOffset(values, d32, static_cast<int32_t*>(base), hn::Mul(indices, All(kScale)));
#endif
}

HWY_INLINE Ints GatherBigEndian(const uint8_t* bytes, Ints offsets) {
  alignas(16) static constexpr uint8_t kSwap[16] = {3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12};
  const Ints little = Gather<1>(bytes, offsets);
  return As<int32_t>(hn::TableLookupBytes(As<uint8_t>(little), hn::LoadDup128(d8, kSwap)));
}

// Sanitizers do not see into gathers and scatters, so their builds check this.
[[maybe_unused]] HWY_INLINE bool Within(Ints indices, size_t size) {
  return hn::AllTrue(d32, hn::And(hn::Gt(indices, All(-1)), hn::Lt(indices, All(static_cast<int>(size)))));
}

// For the lanes from `first` on whose tables cannot tell.
HWY_NOINLINE void FindMissingEntries(const VectorMemory& memory, int first, const int32_t* windows,
                                     int32_t* entries) {
  for (int i = 0; i < kWidth; ++i) {
    if (entries[i] != 0 || memory.ends[first + i] == 0) continue;
    const HuffmanCode& code = memory.codes[memory.turns[first + i] / kTableSize];
    const HuffmanSymbol symbol = code.Find(static_cast<uint64_t>(windows[i]) << 32);
    // In a wrong stream, any step forward will do.
    entries[i] = TableEntry(symbol.size >= 0 ? symbol : HuffmanSymbol{.length = 1, .size = 0});
  }
}

// One vector of lanes.
class Group {
 public:
  HWY_INLINE Group(VectorMemory& memory, int first)
      : memory_(memory),
        first_(first),
        position_(hn::Load(d32, &memory.positions[first])),
        cursor_(hn::Load(d32, &memory.cursors[first])),
        end_(hn::Load(d32, &memory.ends[first])),
        turn_(hn::Load(d32, &memory.turns[first])),
        busy_(hn::Gt(end_, All(0))) {}

  HWY_INLINE void Save() const {
    hn::Store(position_, d32, &memory_.positions[first_]);
    hn::Store(cursor_, d32, &memory_.cursors[first_]);
    hn::Store(turn_, d32, &memory_.turns[first_]);
  }

  // 57 bits or more, which is enough for any two symbols.
  HWY_INLINE void GatherBits() {
    const Ints byte = Down<3>(position_), bit = hn::And(position_, All(7));
    HWY_DASSERT(Within(byte, memory_.streams.size() - 7));
    window_ = GatherBigEndian(memory_.streams.data(), byte);
    reserve_ = GatherBigEndian(memory_.streams.data() + 4, byte);
    DropBits(bit);
  }

  HWY_INLINE void DropSymbol() { DropBits(ByteOf<2>(entry_)); }

  // An idle lane gets an entry of 0, and so stays where it is.
  HWY_INLINE void GatherEntries() {
    const Ints within = hn::Max(Down<22>(window_), hn::Sub(Down<16>(window_), All(kSecondLevelShift)));
    const Ints index = hn::OrAnd(within, turn_, All(~VectorMemory::kTurnBlockMask));
    HWY_DASSERT(Within(index, memory_.tables.size()));
    entry_ = hn::IfThenElseZero(busy_, Gather<4>(memory_.tables.data(), index));
  }

  HWY_INLINE hn::Mask<decltype(d32)> Rare() const { return hn::And(busy_, hn::Eq(entry_, All(0))); }

  HWY_INLINE void DecodeRare() {
    alignas(64) int32_t windows[kWidth], entries[kWidth];
    hn::Store(window_, d32, windows);
    hn::Store(entry_, d32, entries);
    Save();
    FindMissingEntries(memory_, first_, windows, entries);
    entry_ = hn::Load(d32, entries);
  }

  HWY_INLINE void Advance() {
    position_ = hn::Add(position_, ByteOf<2>(entry_));
    // No run leaves its block, so no cursor passes its end.
    const Ints block_end = hn::Or(hn::Add(cursor_, All(1)), All(kBlockSize - 1));
    cursor_ = hn::Min(hn::Add(cursor_, Down<24>(entry_)), block_end);
    const auto block = hn::IndicesFromVec(d32, hn::And(turn_, All(VectorMemory::kTurnBlockMask)));
    turn_ = hn::IfThenElse(hn::Eq(cursor_, block_end),
                           hn::TableLookupLanes(hn::Load(d32, memory_.next_turns.data()), block),
                           hn::TableLookupLanes(hn::Load(d32, memory_.ac_turns.data()), block));
  }

  // A magnitude that starts with a zero is negative. Idle lanes write to a spare block.
  HWY_INLINE void StoreCoefficients() const {
    const Ints rest = Up(window_, ByteOf<0>(entry_)), excess = ByteOf<1>(entry_);
    const Ints offset = Down(hn::Not(hn::BroadcastSignBit(rest)), excess);
    const Ints coefficient = hn::And(hn::Sub(Down(rest, excess), offset), All(0xFFFF));
    const Ints index = hn::IfThenElseZero(busy_, cursor_);
    HWY_DASSERT(Within(index, memory_.zigzags.size() - 1));
    Scatter<2>(coefficient, memory_.zigzags.data(), index);
  }

  HWY_INLINE hn::Mask<decltype(d32)> Done() const { return hn::Eq(cursor_, end_); }

  HWY_INLINE uint32_t DoneBits() const {
    uint8_t bits[8] = {};
    hn::StoreMaskBits(d32, Done(), bits);
    return LoadLittle<uint32_t>(bits) << first_;
  }

 private:
  HWY_INLINE void DropBits(Ints count) {
    window_ = hn::Or(Up(window_, count), Down(reserve_, hn::Sub(All(32), count)));
    reserve_ = Up(reserve_, count);
  }

  VectorMemory& memory_;
  int first_;
  Ints position_, cursor_, end_, turn_, window_, reserve_, entry_;
  hn::Mask<decltype(d32)> busy_;
};

// Takes a symbol in each lane. True if that was some lane's last.
HWY_INLINE bool Step(Group& a, Group& b) {
  a.GatherEntries();
  b.GatherEntries();
  if (HWY_UNLIKELY(!hn::AllFalse(d32, hn::Or(a.Rare(), b.Rare())))) {
    a.DecodeRare();
    b.DecodeRare();
  }
  a.Advance();
  b.Advance();
  a.StoreCoefficients();
  b.StoreCoefficients();
  return !hn::AllFalse(d32, hn::Or(a.Done(), b.Done()));
}

// Each gather waits for the one before. The second vector fills those waits.
uint32_t RunVectorLanesKernel(VectorMemory& memory) {
  Group a(memory, 0), b(memory, kWidth);
  do {
    a.GatherBits();
    b.GatherBits();
    if (Step(a, b)) break;
    a.DropSymbol();
    b.DropSymbol();
  } while (!Step(a, b));
  a.Save();
  b.Save();
  return a.DoneBits() | b.DoneBits();
}

#endif

#if SHARDPACK_VECTOR_BYTES == 64

// For each place in a block, its position in the stream.
constexpr std::array<uint16_t, kBlockSize> kPositions = [] {
  std::array<uint16_t, kBlockSize> positions{};
  for (int k = 0; k < kBlockSize; ++k) positions[kZigzag[k]] = k;
  return positions;
}();

HWY_INLINE void StoreFourRows(Words rows, int16_t* out) {
  const hn::Half<decltype(d16)> half;
  const hn::Half<decltype(half)> quarter;
  const auto first = hn::LowerHalf(half, rows), second = hn::UpperHalf(half, rows);
  hn::Store(hn::LowerHalf(quarter, first), quarter, out);
  hn::Store(hn::UpperHalf(quarter, first), quarter, out + 16);
  hn::Store(hn::LowerHalf(quarter, second), quarter, out + 32);
  hn::Store(hn::UpperHalf(quarter, second), quarter, out + 48);
}

void PlaceBlocksKernel(int16_t* zigzags, int count, const uint16_t* places, int16_t* coefficients) {
  const __m512i upper = _mm512_loadu_si512(kPositions.data()), lower = _mm512_loadu_si512(&kPositions[32]);
  for (int block = 0; block < count; ++block, zigzags += kBlockSize) {
    const Words early = hn::Load(d16, zigzags), late = hn::Load(d16, zigzags + 32);
    hn::Store(hn::Zero(d16), d16, zigzags);
    hn::Store(hn::Zero(d16), d16, zigzags + 32);
    int16_t* const out = coefficients + places[block];
    // Highway 1.0 cannot look words up in two vectors.
    StoreFourRows(Words{_mm512_permutex2var_epi16(early.raw, upper, late.raw)}, out);
    StoreFourRows(Words{_mm512_permutex2var_epi16(early.raw, lower, late.raw)}, out + 64);
  }
}

#else

void PlaceBlocksKernel(int16_t* zigzags, int count, const uint16_t* places, int16_t* coefficients) {
  for (int block = 0; block < count; ++block) {
    for (const int place : kZigzag)
      coefficients[places[block] + place / 8 * 16 + place % 8] = std::exchange(*zigzags++, 0);
  }
}

#endif

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardpack {

HWY_EXPORT(RunVectorLanesKernel);
HWY_EXPORT(PlaceBlocksKernel);

uint32_t RunVectorLanes(VectorMemory& memory) { return HWY_DYNAMIC_DISPATCH(RunVectorLanesKernel)(memory); }

void PlaceBlocks(int16_t* zigzags, int count, const uint16_t* places, int16_t* coefficients) {
  HWY_DYNAMIC_DISPATCH(PlaceBlocksKernel)(zigzags, count, places, coefficients);
}

}  // namespace shardpack
#endif
