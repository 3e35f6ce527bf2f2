#include <algorithm>
#include <bit>
#include <utility>

#include "common/codec/seek_points/segment_decoder.h"

#ifndef SHARDPACK_SCALAR_LANES_STATE
#define SHARDPACK_SCALAR_LANES_STATE
namespace shardpack {
namespace {

constexpr int kLanes = 4;
constexpr int kStepsPerLoad = 56 / kMaxLookupSymbolBits;

// The end of a segment is checked only once for each load, so a cursor may overshoot by two blocks.
constexpr int kSpareBlocks = 2;
static_assert(kStepsPerLoad <= 2 * kSpareBlocks);
constexpr int kCursors = (1 + kMaxSegmentBlocks + kSpareBlocks) * kBlockSize;
constexpr size_t kMaxSegmentBytes = kCursors * kMaxSymbolBits / 8 + 16;

struct Lane {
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
    uint16_t place;   // Of this cursor's coefficient in Lane::coefficients.
    uint16_t lookup;  // The first entry of the table for the symbol that follows it.
  };

  std::array<HuffmanLookup, CodeSet::kSize> lookups;
  std::array<Step, kCursors> steps;
  CodeSet codes;
  std::array<Lane, kLanes> lanes;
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
HWY_INLINE uint64_t Reload(Lane& lane, uint64_t gone) {
  lane.loaded += gone / 8;
  return (__builtin_bswap64(LoadLittle<uint64_t>(lane.loaded)) | 1) << gone % 8;
}

struct Rare {
  uint64_t window;
  int32_t run;
  int16_t coefficient;
};

HWY_NOINLINE Rare DecodeRare(const Memory& memory, Lane& lane, uint64_t cursor, uint64_t window) {
  window = Reload(lane, __builtin_ctzll(window));
  HuffmanEntry entry = memory.codes[memory.steps[cursor].lookup >> kLookupBits].DecodeLong(window);
  // Past a segment's end the bits mean nothing, and any step forward will do.
  if (entry.bits == 0) entry = {1, 0, 0};
  return {Reload(lane, __builtin_ctzll(window) + entry.bits), entry.run,
          CoefficientOf(window, entry.bits, entry.bias)};
}

struct Registers {
  uint64_t window = 0, cursor = 0;
};

// Returns the coefficient, which belongs at the new cursor.
HWY_INLINE int16_t Step(const Memory& memory, Lane& lane, Registers& at) {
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
    const Rare rare = DecodeRare(memory, lane, at.cursor, at.window);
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
template <size_t... kLane>
HWY_INLINE void StepAll(const Memory& memory, Lane* lanes, Registers* at) {
  const int16_t coefficients[] = {Step(memory, lanes[kLane], at[kLane])...};
  const size_t places[] = {memory.steps[at[kLane].cursor].place...};
  ((lanes[kLane].coefficients[places[kLane]] = coefficients[kLane]), ...);
}

template <size_t... kLane>
HWY_INLINE void Run(const Memory& memory, Lane* lanes, std::index_sequence<kLane...>) {
  Registers at[] = {{lanes[kLane].window, lanes[kLane].cursor}...};
  do {
    ((at[kLane].window = Reload(lanes[kLane], __builtin_ctzll(at[kLane].window))), ...);
#pragma GCC unroll 4
    for (int step = 0; step < kStepsPerLoad; ++step) StepAll<kLane...>(memory, lanes, at);
  } while (((at[kLane].cursor < lanes[kLane].end) && ...));
  ((lanes[kLane].window = at[kLane].window, lanes[kLane].cursor = at[kLane].cursor), ...);
}

void RunAllLanes(Memory& memory) { Run(memory, memory.lanes.data(), std::make_index_sequence<kLanes>()); }

void RunOneLane(Memory& memory, int lane) { Run(memory, &memory.lanes[lane], std::make_index_sequence<1>()); }

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardpack {
namespace {

HWY_EXPORT(RunAllLanes);
HWY_EXPORT(RunOneLane);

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
    for (Lane& lane : memory_.lanes)
      std::fill_n(lane.coefficients.begin(), layout.blocks * kBlockSize + kPairSize, 0);
    return kLanes;
  }

  void Start(int number, std::string_view stuffed, int bit, int blocks) override {
    Lane& lane = memory_.lanes[number];
    Unstuff(stuffed.substr(0, lane.stream.size()), lane.stream.data());
    lane.loaded = lane.stream.data();
    lane.window = uint64_t{1} << bit;
    lane.cursor = kFirstCursor;
    lane.end = kFirstCursor + blocks * kBlockSize;
  }

  uint32_t Run(uint32_t busy) override {
    if (std::popcount(busy) < kLanes) {
      HWY_DYNAMIC_DISPATCH(RunOneLane)(memory_, std::countr_zero(busy));
      return busy & -busy;
    }
    HWY_DYNAMIC_DISPATCH(RunAllLanes)(memory_);
    uint32_t done = 0;
    for (int i = 0; i < kLanes; ++i) done |= (memory_.lanes[i].cursor >= memory_.lanes[i].end) << i;
    return done;
  }

  int16_t* Take(int number) override {
    Lane& lane = memory_.lanes[number];
    for (int spare = 0; spare < kSpareBlocks; ++spare) {
      int16_t* block = &lane.coefficients[memory_.steps[lane.end + 1 + spare * kBlockSize].place];
      for (int row = 0; row < 8; ++row) std::fill_n(block + 16 * row, 8, 0);
    }
    return lane.coefficients.data();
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
