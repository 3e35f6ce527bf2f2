#include <algorithm>
#include <bit>
#include <utility>

#include "common/codec/seek_points/segment_decoder.h"

#ifndef SHARDPACK_SCALAR_SEGMENT_DECODER_STATE
#define SHARDPACK_SCALAR_SEGMENT_DECODER_STATE
namespace shardpack {
namespace {

constexpr int kSlots = 4;
constexpr int kStepsPerLoad = 56 / kMaxLookupSymbolBits;

// The end of a segment is checked only once for each load, so a cursor may overshoot by two blocks.
constexpr int kSpareBlocks = 2;
static_assert(kStepsPerLoad <= 2 * kSpareBlocks);
constexpr int kCursors = (1 + kMaxSegmentBlocks + kSpareBlocks) * kBlockSize;
constexpr size_t kMaxSegmentBytes = kCursors * kMaxSymbolBits / 8 + 16;

struct Slot {
  alignas(64) std::array<int16_t, kMaxSegmentBlocks * kBlockSize + kPairSize> coefficients;
  std::array<uint8_t, 2 * kMaxSegmentBytes> stream;  // Without stuffing, but with room for it.
  const uint8_t* loaded;                             // Where the window came from.
  // The next bits, from the top down. A marker bit follows them, whose position shows how many are used up.
  uint64_t window;
  uint64_t cursor, end;  // The segment is done when the cursor reaches the end.
};

// All of the decoder's state is in one struct, so that one register can address it.
struct Memory {
  struct Step {
    uint16_t place;   // Of this cursor's coefficient in Slot::coefficients.
    uint16_t lookup;  // The first entry of the table for the symbol that follows it.
  };

  std::array<HuffmanLookup, CodeSet::kSize> lookups;
  std::array<Step, kCursors> steps;
  CodeSet codes;
  std::array<Slot, kSlots> slots;
};

}  // namespace
}  // namespace shardpack
#endif

// There are no vectors here, but Highway's AVX2 target brings BMI2's shifts.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/codec/seek_points/scalar_segment_decoder.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

// Returns a fresh window of 56 bits or more, after `gone` bits of the old one have been used.
HWY_INLINE uint64_t Reload(Slot& slot, uint64_t gone) {
  slot.loaded += gone / 8;
  return (__builtin_bswap64(LoadLittle<uint64_t>(slot.loaded)) | 1) << gone % 8;
}

struct Rare {
  uint64_t window;
  int32_t run;
  int16_t coefficient;
};

HWY_NOINLINE Rare DecodeRare(const Memory& memory, Slot& slot, uint64_t cursor, uint64_t window) {
  window = Reload(slot, __builtin_ctzll(window));
  HuffmanEntry entry = memory.codes[memory.steps[cursor].lookup >> kLookupBits].DecodeLong(window);
  // Past a segment's end the bits mean nothing, and any step forward will do.
  if (entry.bits == 0) entry = {1, 0, 0};
  return {Reload(slot, __builtin_ctzll(window) + entry.bits), entry.run,
          CoefficientOf(window, entry.bits, entry.bias)};
}

struct Registers {
  uint64_t window = 0, cursor = 0;
};

// Returns the coefficient, which belongs at the new cursor.
HWY_INLINE int16_t Step(const Memory& memory, Slot& slot, Registers& at) {
  const char* entries = reinterpret_cast<const char*>(memory.lookups.data());
  const auto* entry = reinterpret_cast<const HuffmanEntry*>(entries) +
                      (memory.steps[at.cursor].lookup + (at.window >> (64 - kLookupBits)));
  const uint32_t bits = entry->bits;
  int64_t run = 0;
  int16_t coefficient = 0;
  if (HWY_LIKELY(bits != 0)) {
    run = entry->run;  // NOLINT(bugprone-signed-char-misuse): it is a number.
    coefficient = CoefficientOf(at.window, bits, entry->bias);
    at.window <<= bits;
  } else {
    const Rare rare = DecodeRare(memory, slot, at.cursor, at.window);
    run = rare.run;
    coefficient = rare.coefficient;
    at.window = rare.window;
  }
  // A run of -1 takes the cursor to the block's last coefficient, and gives the zero that is there.
  at.cursor = (at.cursor + run + 1) | static_cast<uint64_t>(run) >> 58;
  return coefficient;
}

// Does every slot's lookups before any store, because a processor may hold a load back until it knows where
// every earlier store goes.
template <size_t... kSlot>
HWY_INLINE void StepAll(const Memory& memory, Slot* slots, Registers* at) {
  const int16_t coefficients[] = {Step(memory, slots[kSlot], at[kSlot])...};
  const size_t places[] = {memory.steps[at[kSlot].cursor].place...};
  ((slots[kSlot].coefficients[places[kSlot]] = coefficients[kSlot]), ...);
}

template <size_t... kSlot>
HWY_INLINE void Run(const Memory& memory, Slot* slots, std::index_sequence<kSlot...>) {
  Registers at[] = {{slots[kSlot].window, slots[kSlot].cursor}...};
  do {
    ((at[kSlot].window = Reload(slots[kSlot], __builtin_ctzll(at[kSlot].window))), ...);
#pragma GCC unroll 4
    for (int step = 0; step < kStepsPerLoad; ++step) StepAll<kSlot...>(memory, slots, at);
  } while (((at[kSlot].cursor < slots[kSlot].end) && ...));
  ((slots[kSlot].window = at[kSlot].window, slots[kSlot].cursor = at[kSlot].cursor), ...);
}

void RunAllSlots(Memory& memory) { Run(memory, memory.slots.data(), std::make_index_sequence<kSlots>()); }

void RunOneSlot(Memory& memory, int slot) { Run(memory, &memory.slots[slot], std::make_index_sequence<1>()); }

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardpack {
namespace {

HWY_EXPORT(RunAllSlots);
HWY_EXPORT(RunOneSlot);

class ScalarSegmentDecoder final : public SegmentDecoder {
 public:
  int Prepare(const BaselineJpeg& jpeg, const SegmentLayout& layout) override {
    CodeSet& codes = memory_.codes;
    if (!codes.Assign(jpeg, [&](int number) { codes[number].Fill(memory_.lookups[number]); })) return 0;
    if (layout != layout_ || codes.numbers() != numbers_) {
      layout_ = layout;
      numbers_ = codes.numbers();
      BuildSteps();
    }
    // Clear the coefficients that a corrupt stream or an abandoned decode may have left.
    for (Slot& slot : memory_.slots)
      std::fill_n(slot.coefficients.begin(), layout.blocks * kBlockSize + kPairSize, 0);
    return kSlots;
  }

  void Start(int number, const SegmentBytes& bytes, int blocks) override {
    Slot& slot = memory_.slots[number];
    bytes.CopyTo(slot.stream.data(), slot.stream.size());
    slot.loaded = slot.stream.data();
    slot.window = uint64_t{1} << bytes.bit;
    slot.cursor = kFirstCursor;
    slot.end = kFirstCursor + blocks * kBlockSize;
  }

  uint32_t Run(uint32_t busy) override {
    if (std::popcount(busy) < kSlots) {
      HWY_DYNAMIC_DISPATCH(RunOneSlot)(memory_, std::countr_zero(busy));
      return busy & -busy;
    }
    HWY_DYNAMIC_DISPATCH(RunAllSlots)(memory_);
    uint32_t done = 0;
    for (int i = 0; i < kSlots; ++i) done |= (memory_.slots[i].cursor >= memory_.slots[i].end) << i;
    return done;
  }

  int16_t* Take(int number) override {
    Slot& slot = memory_.slots[number];
    for (int spare = 0; spare < kSpareBlocks; ++spare) {
      int16_t* block = &slot.coefficients[memory_.steps[slot.end + 1 + spare * kBlockSize].place];
      for (int row = 0; row < 8; ++row) std::fill_n(block + 16 * row, 8, 0);
    }
    return slot.coefficients.data();
  }

 private:
  void BuildSteps() {
    Memory::Step* step = &memory_.steps[kFirstCursor];
    for (int block = 0; block < layout_.blocks + kSpareBlocks; ++block) {
      const int component = layout_.components[block % layout_.mcu_blocks];
      const uint16_t place = block < layout_.blocks ? layout_.places[block] : layout_.blocks * kBlockSize;
      const uint16_t ac = memory_.codes.ac_number(component) << kLookupBits;
      step++->lookup = memory_.codes.dc_number(component) << kLookupBits;
      for (int k = 0; k < kBlockSize; ++k) step[k] = {static_cast<uint16_t>(place + PlaceInPair(k)), ac};
      step += kBlockSize - 1;
    }
  }

  Memory memory_{};
  // The layout and codes that memory_.steps was built for.
  SegmentLayout layout_;
  std::array<int, CodeSet::kSize> numbers_{};
};

}  // namespace

std::unique_ptr<SegmentDecoder> MakeScalarSegmentDecoder() {
  return std::make_unique<ScalarSegmentDecoder>();
}

}  // namespace shardpack
#endif
