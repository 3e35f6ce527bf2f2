// Entropy decoding of several segments of one JPEG at once.
//
// One stream is slow because each symbol waits for the one before, and its branches cannot be predicted. So a
// segment decoder has several slots, each with its own segment, and advances them all without branches.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "common/codec/seek_points/baseline_jpeg.h"
#include "common/codec/seek_points/huffman.h"
#include "common/codec/seek_points/pixel_kernels.h"
#include "common/codec/seek_points/seek_points.h"
#include "common/codec/seek_points/stuffing.h"

namespace shardpack {

inline constexpr int kMaxSlots = 32;
// With more blocks in an MCU, only the scalar decoder will do.
inline constexpr int kMaxVectorMcuBlocks = 8;

// A cursor is the index of the last coefficient decoded, counted across all of the segment's blocks. It
// starts at the end of an imaginary block before the first.
inline constexpr int kFirstCursor = kBlockSize - 1;

// The offset of coefficient `k`, in zigzag order, from its block's first one within a pair (see kPairSize).
constexpr int PlaceInPair(int k) { return kZigzag[k] / 8 * 16 + kZigzag[k] % 8; }

// Where a segment's coefficients go. Each row of blocks of each component is a run of pairs.
struct SegmentLayout {
  SegmentLayout() = default;
  SegmentLayout(const BaselineJpeg& jpeg, int interval);
  bool operator==(const SegmentLayout&) const = default;

  int mcu_blocks = 0, blocks = 0;  // In an MCU, and in a whole segment.
  // By block, in the stream's order: its component, and the place of its first coefficient.
  std::array<uint8_t, kMaxMcuBlocks> components{};
  std::array<uint16_t, kMaxSegmentBlocks> places{};
};

// An image's Huffman codes: each component's DC code, then its AC code.
class CodeSet {
 public:
  static constexpr int kSize = 6;

  // Calls `changed(number)` for each code in use that differs from the one it had. False if one is invalid.
  template <typename Changed>
  bool Assign(const BaselineJpeg& jpeg, Changed changed) {
    const auto code_of = [&](int i) {
      return i % 2 == 0 ? jpeg.components[i / 2].dc_code : jpeg.components[i / 2].ac_code;
    };
    for (int i = 0; i < 2 * jpeg.component_count; ++i) {
      // Cb and Cr nearly always use the same codes. Keeping one copy saves cache.
      numbers_[i] = i >= 2 && code_of(i).data() == code_of(i - 2).data() ? numbers_[i - 2] : i;
      if (numbers_[i] != i || codes_[i].Is(code_of(i), i % 2 == 0)) continue;
      if (!codes_[i].Assign(code_of(i), i % 2 == 0)) return false;
      changed(i);
    }
    return true;
  }

  int dc_number(int component) const { return numbers_[2 * component]; }
  int ac_number(int component) const { return numbers_[2 * component + 1]; }
  const std::array<int, kSize>& numbers() const { return numbers_; }
  const HuffmanCode& operator[](size_t number) const { return codes_[number]; }

 private:
  std::array<int, kSize> numbers_{};
  std::array<HuffmanCode, kSize> codes_;
};

// Decodes one segment in each of its slots, which `slot` numbers. Every symbol advances a cursor by at least
// one coefficient, so even a corrupt stream takes bounded work and bounded reads.
class SegmentDecoder {
 public:
  virtual ~SegmentDecoder() = default;

  // Makes all slots idle. Returns how many there are, or 0 if one of the image's codes is invalid.
  virtual int Prepare(const BaselineJpeg& jpeg, const SegmentLayout& layout) = 0;

  // Gives an idle slot `blocks` blocks to decode.
  virtual void Start(int slot, const SegmentBytes& bytes, int blocks) = 0;

  // Decodes for a while. `busy` has a bit for each slot in use; the result has one for each that is now done.
  virtual uint32_t Run(uint32_t busy) = 0;

  // Makes a finished slot idle, and returns its coefficients as SegmentLayout places them. The DC values are
  // still differences. The caller must zero the segment's blocks before the next call.
  virtual int16_t* Take(int slot) = 0;
};

// Has four slots in ordinary registers. They are independent, so the processor overlaps their instructions.
std::unique_ptr<SegmentDecoder> MakeScalarSegmentDecoder();

// Has a slot for each lane of two vectors. It needs a VectorBytes() of 32 or 64.
std::unique_ptr<SegmentDecoder> MakeVectorSegmentDecoder();

}  // namespace shardpack
