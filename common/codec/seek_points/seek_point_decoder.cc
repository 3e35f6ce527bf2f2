#include "common/codec/seek_points/seek_point_decoder.h"

#include <algorithm>
#include <bit>
#include <chrono>

#include "common/codec/seek_points/decoder_race.h"
#include "common/codec/seek_points/pixel_kernels.h"
#include "common/codec/seek_points/segment_decoder.h"

namespace shardpack {
namespace {

// A band is the rows of MCUs that may be under way at once. It needs enough segments that no slot of the
// segment decoder waits for a slow one, but its samples should stay in the cache.
constexpr int kMinBandSegments = 64, kBandSegmentsPerSlot = 4;

// Fewer segments would leave the vector decoder mostly idle. More would make a heat of the race no fairer.
constexpr int kMinVectorSegments = 2 * kMaxSlots, kMaxHeatSegments = 512;

struct Segment {
  int row = 0, first_mcu = 0, mcus = 0;
  const SeekPoint* point = nullptr;
  int next_restart = 0;  // In MCUs from its start.
};

}  // namespace

class SeekPointDecoder::State {
 public:
  bool Decode(std::string_view file, std::string_view record, const Box& box, const StripSink& sink) {
    const std::optional<BaselineJpeg> parsed = BaselineJpeg::Parse(file);
    if (!parsed || VectorBytes() == 0) return false;
    jpeg_ = *parsed;
    if (!box.IsInside({jpeg_.width, jpeg_.height}) || !seek_.Unpack(record, jpeg_)) return false;

    layout_ = SegmentLayout(jpeg_, seek_.interval);
    for (int i = 0; i < jpeg_.component_count; ++i) {
      for (int k = 0; k < kBlockSize; ++k) quantizers_[i][kZigzag[k]] = jpeg_.components[i].quantizer[k];
    }
    box_ = box;
    mcus_ = Planes::McusUnder(jpeg_, box);
    first_segment_ = mcus_.x / seek_.interval;
    segments_across_ = CeilDiv(mcus_.x + mcus_.width, seek_.interval) - first_segment_;
    return DecodeRows(DecoderOf(ChooseDecoder()), mcus_.height, &sink);
  }

 private:
  DecoderKind ChooseDecoder() {
    if (layout_.mcu_blocks > kMaxVectorMcuBlocks) return DecoderKind::kScalar;
    if (const std::optional<DecoderKind> forced = ForcedDecoderKind())
      return VectorBytes() >= 32 ? *forced : DecoderKind::kScalar;
    if (VectorBytes() < 32 || segments_across_ * mcus_.height < kMinVectorSegments)
      return DecoderKind::kScalar;
    if (!race_.winner()) {
      race_.RunHeat([&](DecoderKind kind) {
        SegmentDecoder& decoder = DecoderOf(kind);
        const auto start = std::chrono::steady_clock::now();
        DecodeRows(decoder, std::min(mcus_.height, CeilDiv(kMaxHeatSegments, segments_across_)), nullptr);
        return std::chrono::steady_clock::now() - start;
      });
      if (race_.winner() == DecoderKind::kScalar) vector_decoder_.reset();
    }
    return race_.winner().value_or(DecoderKind::kScalar);
  }

  SegmentDecoder& DecoderOf(DecoderKind kind) {
    std::unique_ptr<SegmentDecoder>& decoder =
        kind == DecoderKind::kVector ? vector_decoder_ : scalar_decoder_;
    if (!decoder)
      decoder = kind == DecoderKind::kVector ? MakeVectorSegmentDecoder() : MakeScalarSegmentDecoder();
    return *decoder;
  }

  // Decodes the box's first `rows` rows of MCUs. Without a sink, it skips the conversion to RGB.
  bool DecodeRows(SegmentDecoder& decoder, int rows, const StripSink* sink) {
    const int count = decoder.Prepare(jpeg_, layout_);
    if (count == 0) return false;
    const int band_segments = std::max(kMinBandSegments, kBandSegmentsPerSlot * count);
    const int band = std::min(CeilDiv(band_segments, segments_across_), rows), end = mcus_.y + rows;
    planes_.Reset(jpeg_, box_, band);

    const uint32_t all = ~0u >> (32 - count);
    uint32_t busy = 0;
    int row = mcus_.y, column = 0, emitted = mcus_.y;  // Of the next segment, and of the band's start.
    const auto emit = [&] {
      int complete = row;
      for (uint32_t rest = busy; rest != 0; rest &= rest - 1)
        complete = std::min(complete, segments_[std::countr_zero(rest)].row);
      if (sink != nullptr && complete > emitted) planes_.Emit(complete, *sink);
      emitted = complete;
    };
    while (row < end || busy != 0) {
      while (row < end && busy != all) {
        if (row == emitted + band) emit();
        if (row == emitted + band) break;
        const int slot = std::countr_one(busy);
        Start(decoder, slot, row, first_segment_ + column);
        busy |= 1u << slot;
        if (++column == segments_across_) column = 0, ++row;
      }
      const uint32_t done = decoder.Run(busy);
      busy &= ~done;
      for (uint32_t rest = done; rest != 0; rest &= rest - 1)
        Finish(segments_[std::countr_zero(rest)], decoder.Take(std::countr_zero(rest)));
    }
    emit();
    return true;
  }

  void Start(SegmentDecoder& decoder, int slot, int row, int segment) {
    const size_t point = static_cast<size_t>(row) * seek_.PerRow(jpeg_) + segment;
    const int first_mcu = segment * seek_.interval,
              mcus = std::min(seek_.interval, mcus_.x + mcus_.width - first_mcu);
    segments_[slot] = {row, first_mcu, mcus, &seek_.points[point], mcus};
    std::span<const uint8_t> paddings;
    if (const int interval = jpeg_.restart_interval; interval > 0) {
      const int start = row * jpeg_.mcus_across() + first_mcu, passed = start / interval;
      paddings = std::span(seek_.paddings).subspan(passed, (start + mcus - 1) / interval - passed);
      segments_[slot].next_restart = (passed + 1) * interval - start;
    }

    // Up to the byte that the next point lies in, and its stuffed zero.
    const uint64_t bit = seek_.points[point].bit;
    const uint64_t bytes =
        point + 1 < seek_.points.size() ? seek_.points[point + 1].bit / 8 + 2 - bit / 8 : UINT64_MAX;
    decoder.Start(slot, {jpeg_.scan.substr(bit / 8, bytes), static_cast<int>(bit % 8), paddings},
                  mcus * layout_.mcu_blocks);
  }

  void Finish(const Segment& segment, int16_t* coefficients) {
    std::array<int16_t, 3> predictors = segment.point->predictors;
    const uint16_t* place = layout_.places.data();
    for (int mcu = 0, restart = segment.next_restart; mcu < segment.mcus; ++mcu) {
      if (mcu == restart) predictors = {}, restart += jpeg_.restart_interval;
      for (int block = 0; block < layout_.mcu_blocks; ++block, ++place)
        coefficients[*place] = predictors[layout_.components[block]] += coefficients[*place];
    }

    place = layout_.places.data();
    const int skipped_mcus = std::max(mcus_.x - segment.first_mcu, 0);
    for (int i = 0; i < jpeg_.component_count; ++i) {
      const int across = jpeg_.components[i].across, down = jpeg_.components[i].down;
      const int skipped = skipped_mcus * across / 2, pairs = CeilDiv(segment.mcus * across, 2);
      for (int row = 0; row < down; ++row, place += across) {
        if (skipped > 0) std::fill_n(coefficients + *place, skipped * kPairSize, 0);
        InverseDct(
            coefficients + *place + skipped * kPairSize, pairs - skipped, quantizers_[i].data(),
            planes_.At(i, 8 * segment.first_mcu * across + 16 * skipped, 8 * (segment.row * down + row)),
            planes_.stride(i));
      }
    }
  }

  BaselineJpeg jpeg_{};
  SeekPoints seek_;
  SegmentLayout layout_;
  Box box_, mcus_;
  int first_segment_ = 0, segments_across_ = 0;
  std::array<Segment, kMaxSlots> segments_;
  Planes planes_;
  alignas(64) std::array<std::array<int16_t, kBlockSize>, 3> quantizers_{};
  std::unique_ptr<SegmentDecoder> scalar_decoder_, vector_decoder_;
  DecoderRace race_;
};

SeekPointDecoder::SeekPointDecoder() = default;
SeekPointDecoder::~SeekPointDecoder() = default;

bool SeekPointDecoder::Decode(std::string_view file, std::string_view record, const Box& box,
                              const StripSink& sink) {
  if (!state_) state_ = std::make_unique<State>();
  return state_->Decode(file, record, box, sink);
}

}  // namespace shardpack
