// Entropy decoding of several segments of one JPEG at once.
//
// One stream is slow because each symbol waits for the one before, and its branches cannot be predicted.
// So each segment gets a lane, and all lanes step together without branches.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "common/codec/seek_points/baseline_jpeg.h"
#include "common/codec/seek_points/huffman.h"
#include "common/codec/seek_points/pixel_kernels.h"
#include "common/codec/seek_points/seek_points.h"

namespace shardpack {

inline constexpr int kMaxLanes = 32;
inline constexpr int kMaxMcuBlocks = 6;

// A cursor is the number of the last coefficient decoded, counted on through the segment's blocks. It starts
// at the end of an imaginary first block.
inline constexpr int kFirstCursor = kBlockSize - 1;

// How far a block's coefficient `k`, in the stream's order, lies from its first within their pair.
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
      // Cb and Cr nearly always share theirs, and one copy is kinder to the cache.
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

// Whatever a stream holds, every symbol moves its lane on by a coefficient or more. That bounds the work,
// and what is read.
class SegmentDecoder {
 public:
  virtual ~SegmentDecoder() = default;

  // Makes all lanes idle. Returns how many there are, or 0 if one of the image's codes is invalid.
  virtual int Prepare(const BaselineJpeg& jpeg, const SegmentLayout& layout) = 0;

  // Gives an idle lane `blocks` blocks to decode, from bit `bit`, 0 to 7, of `stuffed` on.
  virtual void Start(int lane, std::string_view stuffed, int bit, int blocks) = 0;

  // `busy` has a bit for each lane that is not idle. Decodes on, and returns those that are now done, if any.
  virtual uint32_t Run(uint32_t busy) = 0;

  // Makes a lane that is done idle, and returns its coefficients as laid out, the DC ones as differences.
  // The caller zeroes those of the lane's blocks before the next call.
  virtual int16_t* Take(int lane) = 0;
};

// Four lanes in ordinary registers, whose steps overlap in the processor.
std::unique_ptr<SegmentDecoder> MakeScalarSegmentDecoder();

// The lanes of two vectors, for a VectorBytes() of 32 or 64.
std::unique_ptr<SegmentDecoder> MakeVectorSegmentDecoder();

}  // namespace shardpack
