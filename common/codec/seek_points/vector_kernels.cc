#include "common/codec/seek_points/vector_kernels.h"

#include <iterator>

// Highway compiles this file once for each vector unit.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/codec/seek_points/vector_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

// After foreach_target.h.
#include "common/image/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

#if SHARDPACK_VECTOR_BYTES < 32

// Highway wants a function for every target.
uint32_t RunVectorLanesKernel(VectorMemory&) { HWY_ABORT("no wide vectors"); }

#else

constexpr int kWidth = kVectorBytes / 4, kLanes = 2 * kWidth;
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

// Ordinary loads and stores stand in for gathers and scatters, which take three cycles a lane on AMD's
// processors, and are slowed by microcode on many of Intel's.

// Stores a vector's lanes in memory. Without the asm, the compiler extracts each one, which is slower.
struct Spilled {
  HWY_INLINE explicit Spilled(Ints vector) {
    hn::Store(As<uint32_t>(vector), TagOf<uint32_t, Ints>(), lanes);
    asm("" : "+m"(lanes));
  }
  alignas(64) uint32_t lanes[kWidth];
};

// `block(i)` gives the i-th 16 bytes.
template <typename Block>
HWY_INLINE Ints Join(Block block) {
  const __m256i lower = _mm256_set_m128i(block(1), block(0));
#if SHARDPACK_VECTOR_BYTES == 64
  return {_mm512_inserti64x4(_mm512_castsi256_si512(lower), _mm256_set_m128i(block(3), block(2)), 1)};
#else
  return {lower};
#endif
}

HWY_INLINE Ints Gather(const int32_t* table, Ints indices) {
  const Spilled at(indices);
  return Join([&](int block) HWY_ATTR __attribute__((always_inline)) {
    const uint32_t* const lanes = at.lanes + 4 * block;
    const __m128i two = _mm_insert_epi32(_mm_cvtsi32_si128(table[lanes[0]]), table[lanes[1]], 1);
    return _mm_insert_epi32(_mm_insert_epi32(two, table[lanes[2]], 2), table[lanes[3]], 3);
  });
}

// The first and the second four bytes at each offset, as big-endian numbers.
HWY_INLINE void GatherBigEndian(const uint8_t* bytes, Ints offsets, Ints& first, Ints& second) {
  const Spilled at(offsets);
  const auto half = [&](int lane) HWY_ATTR __attribute__((always_inline)) {
    alignas(16) static constexpr uint8_t kSwap[16] = {3, 2, 1, 0, 11, 10, 9, 8, 7, 6, 5, 4, 15, 14, 13, 12};
    const Ints pairs = Join([&](int block) HWY_ATTR __attribute__((always_inline)) {
      const uint32_t* const lanes = at.lanes + 4 * block + lane;
      const __m128i low = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(bytes + lanes[0]));
      return _mm_castps_si128(
          _mm_loadh_pi(_mm_castsi128_ps(low), reinterpret_cast<const __m64*>(bytes + lanes[1])));
    });
    return As<int32_t>(hn::TableLookupBytes(As<uint8_t>(pairs), hn::LoadDup128(d8, kSwap)));
  };
  const Ints even = half(0), odd = half(2);
  first = Zip<int64_t, false>(even, odd);
  second = Zip<int64_t, true>(even, odd);
}

// Decodes the symbols that are not in the tables, for the lanes from `first` on.
HWY_NOINLINE void FindMissingEntries(const VectorMemory& memory, int first, const int32_t* windows,
                                     int32_t* entries) {
  for (int i = 0; i < kWidth; ++i) {
    if (entries[i] != 0 || memory.ends[first + i] == 0) continue;
    const HuffmanCode& code = memory.codes[memory.turns[first + i] / kTableSize];
    const HuffmanSymbol symbol = code.Find(static_cast<uint64_t>(windows[i]) << 32);
    // After an invalid code the result does not matter, as long as the lane advances.
    entries[i] = TableEntry(symbol.size >= 0 ? symbol : HuffmanSymbol{.length = 1, .size = 0});
  }
}

// What four lanes decoded in one step.
struct Notes {
  uint16_t cursors[4];
  uint64_t coefficients;
};
constexpr int kStepNotes = kLanes / 4, kMaxSteps = 64;

// A processor may hold a load back until it knows where every earlier store goes. So coefficients are put in
// their places apart from the decoding, and with the loads of eight lanes before their stores.

HWY_INLINE void PlaceCoefficients(const Notes* notes, const Notes* end, VectorMemory& memory) {
  for (; notes != end; notes += kStepNotes) {
#pragma GCC unroll 4
    for (int lane = 0; lane < kLanes; lane += 8) {
      size_t places[8];
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) places[i] = memory.places[notes[(lane + i) / 4].cursors[i % 4]];
      uint64_t fours[] = {notes[lane / 4].coefficients, notes[lane / 4 + 1].coefficients};
      asm volatile("" ::: "memory");
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) {
        memory.coefficients[lane + i][places[i]] = static_cast<int16_t>(fours[i / 4]);
        fours[i / 4] >>= 16;
      }
    }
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
    GatherBigEndian(memory_.streams.data(), byte, window_, reserve_);
    DropBits(bit);
  }

  HWY_INLINE void DropSymbol() { DropBits(ByteOf<2>(entry_)); }

  // An idle lane gets an entry of 0, and so stays where it is.
  HWY_INLINE void GatherEntries() {
    const Ints within = hn::Max(Down<22>(window_), hn::Sub(Down<16>(window_), All(kSecondLevelShift)));
    const Ints index = hn::OrAnd(within, turn_, All(~VectorMemory::kTurnBlockMask));

    entry_ = hn::IfThenElseZero(busy_, Gather(memory_.tables.data(), index));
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
    // A run of zeros is cut off at its block's end, so no cursor passes the end of its segment.
    const Ints block_end = hn::Or(hn::Add(cursor_, All(1)), All(kBlockSize - 1));
    cursor_ = hn::Min(hn::Add(cursor_, Down<24>(entry_)), block_end);
    const auto block = hn::IndicesFromVec(d32, hn::And(turn_, All(VectorMemory::kTurnBlockMask)));
    turn_ = hn::IfThenElse(hn::Eq(cursor_, block_end),
                           hn::TableLookupLanes(hn::Load(d32, memory_.next_turns.data()), block),
                           hn::TableLookupLanes(hn::Load(d32, memory_.ac_turns.data()), block));
  }

  // A magnitude that starts with a zero is negative.
  HWY_INLINE void Note(Notes* notes) const {
    const Ints rest = Up(window_, ByteOf<0>(entry_)), excess = ByteOf<1>(entry_);
    const Ints offset = Down(hn::Not(hn::BroadcastSignBit(rest)), excess);
    hn::Store(NarrowSums(cursor_, hn::Sub(Down(rest, excess), offset)), d16,
              reinterpret_cast<int16_t*>(notes + first_ / 4));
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
HWY_INLINE bool Step(Group& a, Group& b, Notes*& notes) {
  a.GatherEntries();
  b.GatherEntries();
  if (HWY_UNLIKELY(!hn::AllFalse(d32, hn::Or(a.Rare(), b.Rare())))) {
    a.DecodeRare();
    b.DecodeRare();
  }
  a.Advance();
  b.Advance();
  a.Note(notes);
  b.Note(notes);
  notes += kStepNotes;
  return !hn::AllFalse(d32, hn::Or(a.Done(), b.Done()));
}

// Works on two vectors, because each lookup waits for the one before and the second vector fills the wait.
uint32_t RunVectorLanesKernel(VectorMemory& memory) {
  alignas(64) Notes notes[kMaxSteps * kStepNotes];
  Notes* next = notes;
  Group a(memory, 0), b(memory, kWidth);
  do {
    a.GatherBits();
    b.GatherBits();
    if (Step(a, b, next)) break;
    a.DropSymbol();
    b.DropSymbol();
  } while (!Step(a, b, next) && next != std::end(notes));
  PlaceCoefficients(notes, next, memory);
  a.Save();
  b.Save();
  return a.DoneBits() | b.DoneBits();
}

#endif

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardpack {

HWY_EXPORT(RunVectorLanesKernel);

uint32_t RunVectorLanes(VectorMemory& memory) { return HWY_DYNAMIC_DISPATCH(RunVectorLanesKernel)(memory); }

}  // namespace shardpack
#endif
