// Seek points and their decoders, for the CPU and the GPU.
// The input is choices, a mask to XOR with the seek points, and a JPEG.
#include <cstring>
#include <deque>

#include "common/base/bytes.h"
#include "common/codec/codec.h"
#include "common/codec/seek_points/decoder_race.h"
#include "common/codec/seek_points/pixel_kernels.h"
#include "common/codec/seek_points/recorder.h"
#include "common/codec/seek_points/seek_point_decoder.h"
#include "hwy/targets.h"
#include "reader/gpu/task_writer.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/pictures.h"

namespace shardpack::testing {
namespace {

constexpr int64_t kMaxPixels = 1 << 16;

// Each vector unit of this processor, with each kind of segment decoder that it can run.
template <typename Run>
void OnEveryPath(const Run& run) {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  int last_bytes = 0;
  for (const int64_t target : targets) {
    hwy::SetSupportedTargetsForTest(target);
    if (std::exchange(last_bytes, VectorBytes()) == VectorBytes()) continue;
    for (const DecoderKind kind : {DecoderKind::kScalar, DecoderKind::kVector}) {
      if (VectorBytes() < (kind == DecoderKind::kVector ? 32 : 16)) continue;
      ForceDecoderKind(kind);
      run();
    }
  }
}

// Points that fit the image's shape but know nothing of its stream.
std::string MadeUpRecord(const BaselineJpeg& jpeg, int seed) {
  SeekPoints made_up{.interval = 2 + 2 * (seed % (kMaxSegmentBlocks / 2 / jpeg.mcu_blocks()))};
  made_up.points.resize(static_cast<size_t>(made_up.PerRow(jpeg)) * jpeg.mcus_down());
  for (size_t i = 1; i < made_up.points.size(); ++i) {
    made_up.points[i] = {i * 8 * jpeg.scan.size() / made_up.points.size(),
                         {static_cast<int16_t>(i * seed * 257)}};
  }
  made_up.paddings.assign(size_t{1} * jpeg.mcus_across() * jpeg.mcus_down(), seed % 8);
  return made_up.Pack(jpeg);
}

void CheckPoints(std::string_view record, const BaselineJpeg& jpeg) {
  SeekPoints unpacked;
  if (!unpacked.Unpack(record, jpeg)) return;
  FUZZ_REQUIRE(std::ssize(unpacked.points) == unpacked.PerRow(jpeg) * jpeg.mcus_down());
  for (size_t i = 1; i < unpacked.points.size(); ++i)
    FUZZ_REQUIRE(unpacked.points[i - 1].bit < unpacked.points[i].bit);
  FUZZ_REQUIRE(unpacked.points.back().bit < 8 * jpeg.scan.size());
}

Box ChooseBox(const BaselineJpeg& jpeg, ByteReader& choices) {
  Box box{choices.Little<uint8_t>() % jpeg.width, choices.Little<uint8_t>() % jpeg.height};
  box.width = jpeg.width - box.x - choices.Little<uint8_t>() % (jpeg.width - box.x);
  box.height = jpeg.height - box.y - choices.Little<uint8_t>() % (jpeg.height - box.y);
  return box;
}

// The box's packed RGB from the GPU's kernels. Each buffer is an allocation of its exact size, for the
// sanitizer.
std::optional<std::string> OnKernels(std::string_view file, std::string_view record, const BaselineJpeg& jpeg,
                                     const Box& box) {
  std::deque<std::vector<char>> buffers;
  const auto allocate = [&](size_t bytes) -> void* {
    buffers.emplace_back(bytes);
    FillWithJunk(buffers.back().data(), bytes, buffers.size());
    return buffers.back().data();
  };
  const auto reserve = [&](size_t bytes) {
    void* memory = allocate(bytes);
    return UploadSpace{memory, memory};
  };
  const ImageJob job{.encoded = file,
                     .seek_points = record,
                     .header = {{jpeg.width, jpeg.height}},
                     .views = {ViewJob{{op::Crop{box}}}}};
  JpegTask task{};
  ResizeTask view{};
  if (!WriteTasks(job, reserve, task, {&view, 1})) return std::nullopt;
  AssignScratch(task, {&view, 1}, allocate);
  view.rgb = static_cast<uint8_t*>(allocate(size_t{3} * box.width * box.height));
  for (const AnyKernel& kernel : KernelsFor({&task, 1}, &task, {&view, 1}, &view))
    RunOnHost(kernel, file.size());
  return std::string(buffers.back().begin(), buffers.back().end());
}

}  // namespace

std::vector<std::string> Seeds() {
  std::mt19937 random(1);
  std::vector<std::string> seeds;
  for (const int quality : {10, 90}) {
    for (JpegStyle style : {JpegStyle{1, 1},
                            {2, 1},
                            {2, 2},
                            {1, 1, JpegStyle::Colours::kGrey},
                            {4, 2},
                            {.luma_across = 1, .restart_interval = 3}}) {
      style.quality = quality;
      style.fitted_codes = quality < 50;
      // The large ones have more segments than a decoder has slots.
      const Picture picture = quality < 50 ? Noise(33, 290, random) : Noise(41, 19, random);
      seeds.push_back(JoinParts({"\3\5\2\1\7\xFF", std::string(24, '\0') + '\1', MakeJpeg(picture, style)}));
    }
  }
  return seeds;
}

bool Fuzz(std::string_view input) {
  static ImageDecoder libjpeg;
  static SeekPointRecorder recorder;
  static SeekPointDecoder decoder;
  const std::vector<std::string> parts = SplitParts(input, 3);
  // The end of the input, where a sanitizer sees a read past it.
  const std::string_view file = input.substr(input.size() - parts[2].size()), mask = parts[1];
  const std::optional<BaselineJpeg> jpeg = BaselineJpeg::Parse(file);
  if (!jpeg || int64_t{jpeg->width} * jpeg->height > kMaxPixels) return false;
  ByteReader choices(parts[0]);
  const Box box = ChooseBox(*jpeg, choices);
  const std::string made_up = MadeUpRecord(*jpeg, choices.Little<uint8_t>());
  const std::string record = recorder.Record(file, (1 + choices.Little<uint8_t>()) / 256.0).value_or("");

  std::string wrong = record.empty() ? made_up : record;
  for (size_t i = 0; i < std::min(mask.size(), wrong.size()); ++i) wrong[i] ^= mask[i];
  CheckPoints(wrong, *jpeg);
  CheckPoints(mask, *jpeg);
  const bool is_for_kernels = jpeg->restart_interval == 0 && jpeg->mcu_blocks() == jpeg->component_count;
  const bool kernels_ran = OnKernels(file, wrong, *jpeg, box).has_value();
  OnKernels(file, made_up, *jpeg, box);
  OnEveryPath([&] {
    int rows = 0;
    const bool fits = decoder.Decode(file, wrong, box, [&](const RgbView& strip) {
      FUZZ_REQUIRE(strip.width == box.width);
      rows += strip.height;
    });
    FUZZ_REQUIRE(rows == (fits ? box.height : 0));
    FUZZ_REQUIRE(fits == kernels_ran || (fits && !is_for_kernels));
  });

  if (record.empty() || !libjpeg.Open(file).ok()) return false;
  SeekPoints points;
  FUZZ_REQUIRE(points.Unpack(record, *jpeg) && points.Pack(*jpeg) == record);
  // The packer takes a record for proof that the file is sound.
  FUZZ_REQUIRE(libjpeg.Check().ok());
  const absl::StatusOr<RgbView> expected = libjpeg.Decode(box);
  FUZZ_REQUIRE(expected.ok());
  OnEveryPath([&] {
    int y = 0;
    decoder.Decode(file, record, box, [&](const RgbView& strip) {
      for (int i = 0; i < strip.height; ++i)
        FUZZ_REQUIRE(std::memcmp(strip.row(i), expected->row(y++), size_t{3} * box.width) == 0);
    });
    FUZZ_REQUIRE(y == box.height);
  });
  const std::optional<std::string> rgb = OnKernels(file, record, *jpeg, box);
  FUZZ_REQUIRE(rgb ? std::memcmp(rgb->data(), Picture(*expected).bytes.data(), rgb->size()) == 0
                   : !is_for_kernels);
  return true;
}

}  // namespace shardpack::testing
