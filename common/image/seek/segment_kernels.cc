#include "common/image/seek/segment_kernels.h"

#include <utility>

// There are no vectors here, but Highway's AVX2 target brings BMI2's shifts.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/image/seek/segment_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

HWY_NOINLINE HuffmanEntry DecodeRare(const SegmentTables& tables, size_t lookup, uint64_t window) {
  const HuffmanEntry entry = tables.codes[lookup >> kLookupBits].DecodeLong(window);
  // Past a segment's end the bits mean nothing, and any step forward will do.
  return entry.bits != 0 ? entry : HuffmanEntry{1, 0, 0};
}

struct Registers {
  uint64_t window = 0, position = 0, cursor = 0;
};

// Returns the coefficient, which belongs at the new cursor.
HWY_INLINE int16_t Step(const SegmentTables& tables, Registers& at) {
  const size_t lookup = tables.steps[at.cursor].lookup;
  const char* entries = reinterpret_cast<const char*>(tables.lookups.data());
  const auto* entry =
      reinterpret_cast<const HuffmanEntry*>(entries) + (lookup + (at.window >> (64 - kLookupBits)));
  uint32_t bits = entry->bits;
  int64_t run = entry->run;  // NOLINT(bugprone-signed-char-misuse): it is a number.
  int bias = entry->bias;
  if (HWY_UNLIKELY(bits == 0)) {
    const HuffmanEntry rare = DecodeRare(tables, lookup, at.window);
    bits = rare.bits;
    run = rare.run;  // NOLINT(bugprone-signed-char-misuse)
    bias = rare.bias;
  }
  // A run of -1 takes the cursor to the block's last coefficient, and gives the zero that is there.
  at.cursor = (at.cursor + run + 1) | static_cast<uint64_t>(run) >> 58;
  const int16_t coefficient = CoefficientOf(at.window, bits, bias);
  at.window <<= bits;
  at.position += bits;
  return coefficient;
}

// All lanes look up before any stores: a processor may hold a load back until it knows where every earlier
// store goes.
template <size_t... kLane>
HWY_INLINE void StepAll(const SegmentTables& tables, Lane* lanes, Registers* at) {
  const int16_t coefficients[] = {Step(tables, at[kLane])...};
  const size_t places[] = {tables.steps[at[kLane].cursor].place...};
  ((lanes[kLane].coefficients[places[kLane]] = coefficients[kLane]), ...);
}

template <size_t... kLane>
HWY_INLINE void Run(const SegmentTables& tables, Lane* lanes, std::index_sequence<kLane...>) {
  Registers at[] = {{0, lanes[kLane].position, lanes[kLane].cursor}...};
  do {
    ((at[kLane].window = PeekBits(lanes[kLane].stream.data(), at[kLane].position)), ...);
    StepAll<kLane...>(tables, lanes, at);
    StepAll<kLane...>(tables, lanes, at);
  } while (((at[kLane].cursor < lanes[kLane].end) && ...));
  ((lanes[kLane].position = at[kLane].position, lanes[kLane].cursor = at[kLane].cursor), ...);
}

void DecodeSegmentsKernel(const SegmentTables& tables, Lane* lanes, int count) {
  if (count == kLanes) return Run(tables, lanes, std::make_index_sequence<kLanes>());
  Run(tables, lanes, std::make_index_sequence<1>());
}

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardpack {

HWY_EXPORT(DecodeSegmentsKernel);

void DecodeSegments(const SegmentTables& tables, Lane* lanes, int count) {
  HWY_DYNAMIC_DISPATCH(DecodeSegmentsKernel)(tables, lanes, count);
}

}  // namespace shardpack
#endif
