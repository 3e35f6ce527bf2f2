#include <algorithm>

#include "common/codec/seek_points/segment_decoder.h"
#include "common/codec/seek_points/vector_kernels.h"

namespace shardpack {
namespace {

void FillTable(const HuffmanCode& code, int32_t* table) {
  std::fill_n(table, kTableSize, 0);
  code.ForEachSymbol(16, [&](const HuffmanSymbol& symbol) {
    const int first = symbol.code << (16 - symbol.length), last = first + (1 << (16 - symbol.length)) - 1;
    const bool indexed = symbol.length <= 10 || first >= 0xFC00;
    if (indexed && symbol.size >= 0)
      std::fill(table + TableIndex(first), table + TableIndex(last) + 1, TableEntry(symbol));
  });
}

class VectorSegmentDecoder final : public SegmentDecoder {
 public:
  int Prepare(const BaselineJpeg& jpeg, const SegmentLayout& layout) override {
    CodeSet& codes = memory_.codes;
    if (!codes.Assign(jpeg,
                      [&](int number) { FillTable(codes[number], &memory_.tables[number * kTableSize]); }))
      return 0;
    if (layout != layout_) BuildPlaces(layout);
    layout_ = layout;
    for (int block = 0; block < layout.mcu_blocks; ++block) {
      const int next = (block + 1) % layout.mcu_blocks;
      memory_.ac_turns[block] = codes.ac_number(layout.components[block]) * kTableSize + block;
      memory_.next_turns[block] = codes.dc_number(layout.components[next]) * kTableSize + next;
    }
    for (int lane = 0; lane < kMaxSlots; ++lane) {
      // A decode that was given up leaves lanes busy.
      if (memory_.ends[lane] != 0) memory_.coefficients[lane] = {};
      Take(lane);
    }
    return VectorBytes() / 2;
  }

  void Start(int lane, const SegmentBytes& bytes, int blocks) override {
    const int first_byte = lane * VectorMemory::kLaneBytes;
    bytes.CopyTo(&memory_.streams[first_byte], size_t{2} * VectorMemory::kLaneBytes);
    memory_.positions[lane] = 8 * first_byte + bytes.bit;
    memory_.cursors[lane] = kFirstCursor;
    memory_.ends[lane] = memory_.cursors[lane] + blocks * kBlockSize;
    memory_.turns[lane] = memory_.next_turns[layout_.mcu_blocks - 1];
  }

  uint32_t Run(uint32_t) override { return RunVectorLanes(memory_); }

  int16_t* Take(int lane) override {
    memory_.cursors[lane] = VectorMemory::kIdleCursor;
    memory_.ends[lane] = 0;
    return memory_.coefficients[lane].data();
  }

 private:
  void BuildPlaces(const SegmentLayout& layout) {
    uint16_t* place = std::fill_n(memory_.places.data(), kBlockSize, VectorMemory::kSparePlace);
    for (int block = 0; block < layout.blocks; ++block) {
      for (int k = 0; k < kBlockSize; ++k) *place++ = layout.places[block] + PlaceInPair(k);
    }
  }

  VectorMemory memory_{};
  SegmentLayout layout_;
};

}  // namespace

std::unique_ptr<SegmentDecoder> MakeVectorSegmentDecoder() {
  return std::make_unique<VectorSegmentDecoder>();
}

}  // namespace shardpack
