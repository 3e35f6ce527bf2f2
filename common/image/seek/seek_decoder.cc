#include "common/image/seek/seek_decoder.h"

#include <algorithm>
#include <cstring>

#include "common/image/seek/pixel_kernels.h"
#include "common/image/seek/segment_kernels.h"

namespace shardpack {
namespace {

// Lanes fall idle at the end of a band, so it should hold many segments; but its samples should stay in the
// cache.
constexpr int kSegmentsPerBand = 64;

// Where an MCU's block goes in a lane. Each row of blocks of each component is a run of pairs.
struct BlockSlot {
  int component = 0, column = 0;  // Within the MCU.
  int row_start = 0;              // In coefficients.
};

struct Segment {
  int row = 0, first_mcu = 0, mcus = 0;
  const SeekPoint* point = nullptr;  // Null in an idle lane.
};

}  // namespace

class SeekDecoder::State {
 public:
  bool Decode(std::string_view file, std::string_view record, const Box& box, const StripSink& sink) {
    const std::optional<BaselineJpeg> parsed = BaselineJpeg::Parse(file);
    if (!parsed || !HasPixelKernels()) return false;
    jpeg_ = *parsed;
    const bool inside = box.x >= 0 && box.y >= 0 && box.width > 0 && box.height > 0 &&
                        box.width <= jpeg_.width - box.x && box.height <= jpeg_.height - box.y;
    if (!inside || !seek_.Unpack(record, jpeg_) || !BuildTables()) return false;

    mcus_ = Planes::McusUnder(jpeg_, box);
    first_segment_ = mcus_.x / seek_.interval;
    segments_across_ = CeilDiv(mcus_.x + mcus_.width, seek_.interval) - first_segment_;
    const int band = std::min(CeilDiv(kSegmentsPerBand, segments_across_), mcus_.height);
    planes_.Reset(jpeg_, box, band);
    for (int row = mcus_.y, end = mcus_.y + mcus_.height; row < end; row += band) {
      DecodeBand(row, std::min(band, end - row));
      planes_.Emit(std::min(row + band, end), sink);
    }
    return true;
  }

 private:
  bool BuildTables() {
    std::array<uint16_t, 6> lookups{};  // For each component's DC and AC.
    for (int i = 0; i < 2 * jpeg_.component_count; ++i) {
      const auto code_of = [&](int n) {
        return n % 2 == 0 ? jpeg_.components[n / 2].dc_code : jpeg_.components[n / 2].ac_code;
      };
      // Cb and Cr nearly always share theirs, and one copy is kinder to the cache.
      const bool shared = i >= 2 && code_of(i).data() == code_of(i - 2).data();
      lookups[i] = shared ? lookups[i - 2] : i << kLookupBits;
      if (!shared && !tables_.codes[i].Build(code_of(i), i % 2 == 0, tables_.lookups[i])) return false;
    }

    int slots = 0, size = 0;
    for (int i = 0; i < jpeg_.component_count; ++i) {
      const BaselineJpeg::Component& component = jpeg_.components[i];
      for (int k = 0; k < kBlockSize; ++k) quantizers_[i][kZigzag[k]] = component.quantizer[k];
      for (int row = 0; row < component.down; ++row, size += seek_.interval * component.across * kBlockSize) {
        for (int column = 0; column < component.across; ++column) slots_[slots++] = {i, column, size};
      }
    }

    std::array<uint16_t, kBlockSize> within_pair{};
    for (int k = 0; k < kBlockSize; ++k) within_pair[k] = kZigzag[k] / 8 * 16 + kZigzag[k] % 8;
    SegmentTables::Step* step = &tables_.steps[kFirstCursor];
    for (int block = 0; block <= seek_.interval * slots; ++block) {
      const BlockSlot& slot = slots_[block % slots];
      const uint16_t place = block < seek_.interval * slots ? PlaceOf(slot, block / slots) : size;
      const uint16_t ac = lookups[2 * slot.component + 1];
      step++->lookup = lookups[2 * slot.component];
      for (int k = 0; k < kBlockSize; ++k) step[k] = {static_cast<uint16_t>(place + within_pair[k]), ac};
      step += kBlockSize - 1;
    }
    // A wrong stream may have left something behind.
    for (Lane& lane : lanes_) std::fill_n(lane.coefficients.begin(), size + kPairSize, 0);
    return true;
  }

  int PlaceOf(const BlockSlot& slot, int mcu) const {
    const int column = mcu * jpeg_.components[slot.component].across + slot.column;
    return slot.row_start + column / 2 * kPairSize + column % 2 * 8;
  }

  void DecodeBand(int first_row, int rows) {
    const int count = rows * segments_across_;
    int next = 0;
    const auto start_next = [&](int lane) {
      segments_[lane] = {};
      if (next == count) return false;
      Start(lane, first_row + next / segments_across_, first_segment_ + next % segments_across_);
      ++next;
      return true;
    };
    bool all_busy = true;
    for (int lane = 0; lane < kLanes; ++lane) all_busy &= start_next(lane);
    while (all_busy) {
      DecodeSegments(tables_, lanes_.data(), kLanes);
      for (int lane = 0; lane < kLanes; ++lane) {
        if (lanes_[lane].cursor < lanes_[lane].end) continue;
        Finish(lane);
        all_busy &= start_next(lane);
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      if (segments_[lane].point == nullptr) continue;
      DecodeSegments(tables_, &lanes_[lane], 1);
      Finish(lane);
    }
  }

  void Start(int number, int row, int segment) {
    const size_t point = static_cast<size_t>(row) * seek_.PerRow(jpeg_) + segment;
    const int first_mcu = segment * seek_.interval,
              mcus = std::min(seek_.interval, mcus_.x + mcus_.width - first_mcu);
    segments_[number] = {row, first_mcu, mcus, &seek_.points[point]};

    // Up to the byte that the next point lies in, and its stuffed zero.
    const uint64_t bit = seek_.points[point].bit;
    const uint64_t bytes =
        point + 1 < seek_.points.size() ? seek_.points[point + 1].bit / 8 + 2 - bit / 8 : UINT64_MAX;
    Lane& lane = lanes_[number];
    Unstuff(jpeg_.scan.substr(bit / 8, std::min<uint64_t>(bytes, 2 * Lane::kMaxSegmentBytes)),
            lane.stream.data());
    lane.position = bit % 8;
    lane.cursor = kFirstCursor;
    lane.end = kFirstCursor + mcus * jpeg_.mcu_blocks() * kBlockSize;
  }

  void Finish(int number) {
    Lane& lane = lanes_[number];
    const Segment& segment = segments_[number];
    int16_t* const coefficients = lane.coefficients.data();
    if (lane.cursor > lane.end) coefficients[tables_.steps[lane.cursor].place] = 0;

    std::array<int16_t, 3> predictors = segment.point->predictors;
    const int slots = jpeg_.mcu_blocks();
    const SegmentTables::Step* first = &tables_.steps[kFirstCursor + 1];
    for (int mcu = 0; mcu < segment.mcus; ++mcu) {
      for (int slot = 0; slot < slots; ++slot, first += kBlockSize) {
        coefficients[first->place] = predictors[slots_[slot].component] += coefficients[first->place];
      }
    }

    const BlockSlot* slot = slots_.data();
    const int skipped_mcus = std::max(mcus_.x - segment.first_mcu, 0);
    for (int i = 0; i < jpeg_.component_count; ++i) {
      const int across = jpeg_.components[i].across, down = jpeg_.components[i].down;
      const int skipped = skipped_mcus * across / 2, pairs = CeilDiv(segment.mcus * across, 2);
      for (int row = 0; row < down; ++row, slot += across) {
        if (skipped > 0) std::fill_n(coefficients + slot->row_start, skipped * kPairSize, 0);
        InverseDct(
            coefficients + slot->row_start + skipped * kPairSize, pairs - skipped, quantizers_[i].data(),
            planes_.At(i, 8 * segment.first_mcu * across + 16 * skipped, 8 * (segment.row * down + row)),
            planes_.stride(i));
      }
    }
  }

  BaselineJpeg jpeg_{};
  SeekPoints seek_;
  Box mcus_;
  int first_segment_ = 0, segments_across_ = 0;
  std::array<BlockSlot, 6> slots_;
  std::array<Segment, kLanes> segments_;
  Planes planes_;
  alignas(64) std::array<std::array<int16_t, kBlockSize>, 3> quantizers_{};
  SegmentTables tables_{};
  std::array<Lane, kLanes> lanes_{};
};

SeekDecoder::SeekDecoder() = default;
SeekDecoder::~SeekDecoder() = default;

bool SeekDecoder::Decode(std::string_view file, std::string_view record, const Box& box,
                         const StripSink& sink) {
  if (!state_) state_ = std::make_unique<State>();
  return state_->Decode(file, record, box, sink);
}

}  // namespace shardpack
