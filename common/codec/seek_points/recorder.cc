#include "common/codec/seek_points/recorder.h"

#include <algorithm>
#include <cstring>

namespace shardpack {
namespace {

// What a record takes in its shard's index.
constexpr double kIndexEntryBytes = 10;
constexpr size_t kMaxBlockBytes = kBlockSize * kMaxSymbolBits / 8 + 16;

// Limits the sum of a block's squared coefficients. Real blocks have a norm of up to about 1,024. Above
// 2,000, 16-bit inverse DCTs can overflow, each in its own way, so such a file is left to libjpeg.
constexpr int64_t kMaxBlockEnergy = int64_t{2000} * 2000;

struct Coding {
  const HuffmanLookup *dc_lookup, *ac_lookup;
  const HuffmanCode *dc_code, *ac_code;
  const int16_t* quantizer;
};

class SymbolReader {
 public:
  explicit SymbolReader(const uint8_t* stream) : stream_(stream), window_(PeekBits(stream, 0)) {}

  uint64_t position() const { return position_; }

  // An entry of no bits stands for an invalid code.
  HuffmanEntry Take(const HuffmanLookup& lookup, const HuffmanCode& code, int16_t& coefficient) {
    // Loaded from before this symbol, so that the load overlaps the lookup instead of waiting for it.
    const uint64_t fresh = PeekBits(stream_, position_);
    HuffmanEntry entry = lookup[window_ >> (64 - kLookupBits)];
    if (entry.bits == 0) [[unlikely]] {
      entry = code.DecodeLong(fresh);
    }
    coefficient = CoefficientOf(fresh, entry.bits, entry.bias);
    window_ = fresh << entry.bits;
    position_ += entry.bits;
    return entry;
  }

 private:
  const uint8_t* stream_;
  uint64_t window_, position_ = 0;
};

// False if the block is irregular.
inline bool WalkBlock(SymbolReader& symbols, const Coding& coding, int16_t& predictor) {
  int16_t coefficient = 0;
  if (symbols.Take(*coding.dc_lookup, *coding.dc_code, coefficient).bits == 0) return false;
  predictor += coefficient;
  int64_t value = predictor * coding.quantizer[0], energy = value * value;
  for (int index = 0; index < kBlockSize - 1;) {
    const HuffmanEntry entry = symbols.Take(*coding.ac_lookup, *coding.ac_code, coefficient);
    if (entry.run < 0) break;
    index += entry.run + 1;
    if (entry.bits == 0 || index >= kBlockSize) return false;
    value = coefficient * coding.quantizer[index];
    energy += value * value;
  }
  return energy <= kMaxBlockEnergy;
}

}  // namespace

std::optional<std::string> SeekPointRecorder::Record(std::string_view file, double share) {
  const std::optional<BaselineJpeg> jpeg = BaselineJpeg::Parse(file);
  if (!jpeg || file.size() > UINT32_MAX || !Walk(*jpeg)) return std::nullopt;
  return Choose(*jpeg, share * file.size() - kIndexEntryBytes);
}

bool SeekPointRecorder::Walk(const BaselineJpeg& jpeg) {
  std::array<Coding, 3> codings{};
  for (int i = 0; i < jpeg.component_count; ++i) {
    const BaselineJpeg::Component& component = jpeg.components[i];
    for (const bool is_dc : {true, false}) {
      const std::string_view code = is_dc ? component.dc_code : component.ac_code;
      const int number = 2 * i + !is_dc;
      if (codes_[number].Is(code, is_dc)) continue;
      if (!codes_[number].Assign(code, is_dc)) return false;
      codes_[number].Fill(lookups_[number]);
    }
    codings[i] = {&lookups_[2 * i], &lookups_[2 * i + 1], &codes_[2 * i], &codes_[2 * i + 1],
                  component.quantizer.data()};
  }
  uint8_t* stream = stream_.Reserve(jpeg.scan.size() + kMaxBlockBytes);
  stuffing_.clear();
  const Unstuffed scan = Unstuff(jpeg.scan, stream, &stuffing_);
  if (!jpeg.scan.substr(scan.read).starts_with("\xFF\xD9")) return false;
  std::memset(stream + scan.written, 0, kMaxBlockBytes);

  densest_.interval = 2;
  densest_.points.clear();
  std::array<int16_t, 3> predictors{};
  const int across = jpeg.mcus_across(), luma_blocks = jpeg.components[0].across * jpeg.components[0].down;
  SymbolReader symbols(stream);
  size_t zeros_passed = 0;
  for (int row = jpeg.mcus_down(); row > 0; --row) {
    for (int column = 0; column < across; ++column) {
      if (column % 2 == 0) {
        while (zeros_passed < stuffing_.size() && stuffing_[zeros_passed] <= symbols.position() / 8)
          ++zeros_passed;
        densest_.points.push_back({symbols.position() + 8 * zeros_passed, predictors});
      }
      for (int block = 1 - luma_blocks; block < jpeg.component_count; ++block) {
        const int i = std::max(block, 0);
        if (!WalkBlock(symbols, codings[i], predictors[i]) || symbols.position() > 8 * scan.written)
          return false;
      }
    }
  }
  return CeilDiv<uint64_t>(symbols.position(), 8) == scan.written;
}

std::string SeekPointRecorder::Choose(const BaselineJpeg& jpeg, double budget) const {
  // Shorter segments would cost more to start than they save.
  constexpr int kMinSegmentBlocks = 12;
  const int dense_per_row = densest_.PerRow(jpeg);
  SeekPoints chosen;
  for (chosen.interval = CeilDiv(kMinSegmentBlocks, 2 * jpeg.mcu_blocks()) * 2;
       chosen.interval * jpeg.mcu_blocks() <= kMaxSegmentBlocks; chosen.interval += 2) {
    chosen.points.clear();
    for (int row = 0; row < jpeg.mcus_down(); ++row) {
      for (int column = 0; column < dense_per_row; column += chosen.interval / 2) {
        chosen.points.push_back(densest_.points[static_cast<size_t>(row) * dense_per_row + column]);
      }
    }
    // A point takes two bytes at the very least, which rules most intervals out without packing.
    if (2.0 * chosen.points.size() > budget) continue;
    if (std::string record = chosen.Pack(jpeg); record.size() <= budget) return record;
  }
  return "";
}

}  // namespace shardpack
