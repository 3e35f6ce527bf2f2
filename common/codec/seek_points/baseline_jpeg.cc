#include "common/codec/seek_points/baseline_jpeg.h"

#include <bit>
#include <numeric>

#include "common/base/bytes.h"
#include "common/codec/big_endian.h"
#include "common/codec/jpeg_markers.h"

namespace shardpack {
namespace {

// Below this, libjpeg changes to a cruder upsampling, and there is nothing to seek anyway.
constexpr int kMinSide = 16;

class Parser {
 public:
  // Returns false if the segment rules out seek points for this file.
  bool Take(const JpegSegment& segment) {
    ByteReader bytes(segment.payload);
    switch (segment.marker) {
      case 0xC2:  // Progressive.
      case 0xC9:  // Arithmetic.
      case 0xCA:
        is_baseline_ = false;
        [[fallthrough]];
      case 0xC0:
      case 0xC1:
        return TakeFrame(bytes);
      case 0xC4:
        return TakeCodes(bytes);
      case 0xDB:
        return TakeQuantizers(bytes);
      case 0xDD:
        jpeg_.restart_interval = BigEndian(bytes.Bytes(2));
        return bytes.finished();
      case 0xEE:
        // Adobe's marker may say that the channels are RGB.
        if (segment.payload.starts_with("Adobe") && segment.payload.size() >= 12 && segment.payload[11] != 1)
          is_ycc_ = false;
        return true;
      default:
        return segment.marker == 0xFE || segment.marker == 0xCC ||
               (segment.marker >= 0xE0 && segment.marker <= 0xEF);
    }
  }

  std::optional<BaselineJpeg> TakeScan(ByteReader bytes) {
    if (jpeg_.component_count == 0) return std::nullopt;
    if (jpeg_.component_count == 3 && (!is_ycc_ || (ids_[0] == 'R' && ids_[1] == 'G' && ids_[2] == 'B'))) {
      obstacle = Obstacle::kColours;
    } else if (!is_baseline_ || bytes.Little<uint8_t>() != jpeg_.component_count) {
      obstacle = Obstacle::kCoding;
    }
    if (obstacle) return std::nullopt;
    for (int i = 0; i < jpeg_.component_count; ++i) {
      const int id = bytes.Little<uint8_t>(), codes = bytes.Little<uint8_t>();
      if (id != ids_[i] || (codes & 0xCC) != 0 || !quantizers_[quantizer_numbers_[i]]) return std::nullopt;
      BaselineJpeg::Component& component = jpeg_.components[i];
      component.quantizer = *quantizers_[quantizer_numbers_[i]];
      component.dc_code = codes_[0][codes >> 4];
      component.ac_code = codes_[1][codes & 3];
      if (component.dc_code.empty() || component.ac_code.empty()) return std::nullopt;
    }
    if (bytes.Bytes(3) != std::string_view("\0\x3F\0", 3) || !bytes.finished()) return std::nullopt;
    return jpeg_;
  }

  std::optional<Obstacle> obstacle;

 private:
  bool TakeFrame(ByteReader& bytes) {
    if (jpeg_.component_count != 0 || bytes.Little<uint8_t>() != 8) return false;
    jpeg_.height = BigEndian(bytes.Bytes(2));
    jpeg_.width = BigEndian(bytes.Bytes(2));
    const int count = bytes.Little<uint8_t>();
    if (jpeg_.width < kMinSide || jpeg_.height < kMinSide) obstacle = Obstacle::kTiny;
    if (count != 1 && count != 3) obstacle = Obstacle::kColours;
    if (obstacle) return false;
    jpeg_.component_count = count;
    for (int i = 0; i < count; ++i) {
      ids_[i] = bytes.Little<uint8_t>();
      const int sampling = bytes.Little<uint8_t>();
      quantizer_numbers_[i] = bytes.Little<uint8_t>();
      if (quantizer_numbers_[i] > 3) return false;
      // A lone component is coded block by block, whatever its sampling.
      if (count == 1) continue;
      const int across = jpeg_.components[i].across = sampling >> 4,
                down = jpeg_.components[i].down = sampling & 15;
      const auto fits = [](unsigned factor, unsigned luma) {
        return std::has_single_bit(factor) && factor <= std::min(luma, 4u);
      };
      if (!fits(across, jpeg_.components[0].across) || !fits(down, jpeg_.components[0].down)) return false;
    }
    return bytes.finished() && jpeg_.mcu_blocks() <= kMaxMcuBlocks &&
           (count == 1 || (ids_[0] != ids_[1] && ids_[1] != ids_[2] && ids_[0] != ids_[2]));
  }

  bool TakeCodes(ByteReader& bytes) {
    while (bytes.ok() && !bytes.finished()) {
      const int which = bytes.Little<uint8_t>();
      const std::string_view counts = bytes.Bytes(16);
      const size_t symbols = std::accumulate(counts.begin(), counts.end(), 0,
                                             [](int sum, uint8_t count) { return sum + count; });
      bytes.Bytes(symbols);
      if (!bytes.ok() || (which & 0xEC) != 0 || symbols > 256) return false;
      codes_[which >> 4][which & 3] = {counts.data(), 16 + symbols};
    }
    return true;
  }

  bool TakeQuantizers(ByteReader& bytes) {
    while (bytes.ok() && !bytes.finished()) {
      const int which = bytes.Little<uint8_t>();
      if ((which & 0xEC) != 0) return false;
      for (int16_t& step : quantizers_[which & 3].emplace()) {
        const uint32_t value = which >> 4 != 0 ? BigEndian(bytes.Bytes(2)) : bytes.Little<uint8_t>();
        if (value == 0 || value > INT16_MAX) return false;
        step = static_cast<int16_t>(value);
      }
    }
    return bytes.ok();
  }

  BaselineJpeg jpeg_{};
  std::array<int, 3> ids_{}, quantizer_numbers_{};
  std::array<std::optional<std::array<int16_t, kBlockSize>>, 4> quantizers_;
  std::string_view codes_[2][4];
  bool is_ycc_ = true, is_baseline_ = true;
};

}  // namespace

std::optional<BaselineJpeg> BaselineJpeg::Parse(std::string_view file, Obstacle* obstacle) {
  Parser parser;
  JpegSegments segments(file.starts_with("\xFF\xD8") ? file : "");
  std::optional<JpegSegment> segment = segments.Next();
  while (segment && !segment->starts_scan() && parser.Take(*segment)) segment = segments.Next();
  std::optional<BaselineJpeg> jpeg;
  if (segment && segment->starts_scan()) {
    jpeg = parser.TakeScan(ByteReader(segment->payload));
    if (jpeg) jpeg->scan = file.substr(segment->payload.data() + segment->payload.size() - file.data());
  }
  if (obstacle != nullptr) *obstacle = parser.obstacle.value_or(Obstacle::kIrregular);
  return jpeg;
}

}  // namespace shardpack
