// For libFuzzer. The input is a JPEG, and its last bytes choose a box and changes to its seek points.
#include <cstdlib>
#include <cstring>

#include "common/image/codec.h"
#include "common/image/seek/lane_choice.h"
#include "common/image/seek/recorder.h"
#include "common/image/seek/seek_decoder.h"

namespace shardpack {
namespace {

constexpr size_t kChoiceBytes = 8;
constexpr int64_t kMaxPixels = 1 << 18;

void Require(bool condition) {
  if (!condition) std::abort();
}

// Points that fit the image's shape but know nothing of its stream.
std::string MadeUpRecord(const BaselineJpeg& jpeg, int seed) {
  SeekPoints made_up{.interval = 2 + 2 * (seed % (kMaxSegmentBlocks / 2 / jpeg.mcu_blocks()))};
  made_up.points.resize(static_cast<size_t>(made_up.PerRow(jpeg)) * jpeg.mcus_down());
  for (size_t i = 1; i < made_up.points.size(); ++i) {
    made_up.points[i] = {i * 8 * jpeg.scan.size() / made_up.points.size(),
                         {static_cast<int16_t>(i * seed * 257)}};
  }
  return made_up.Pack(jpeg);
}

void Fuzz(std::string_view input) {
  static ImageDecoder libjpeg;
  static SeekRecorder recorder;
  static SeekDecoder decoder;
  const std::optional<BaselineJpeg> jpeg = BaselineJpeg::Parse(input);
  if (!jpeg || int64_t{jpeg->width} * jpeg->height > kMaxPixels) return;
  const auto* choices = reinterpret_cast<const uint8_t*>(input.data() + input.size() - kChoiceBytes);
  Box box{choices[0] % jpeg->width, choices[1] % jpeg->height};
  box.width = jpeg->width - box.x - choices[2] % (jpeg->width - box.x);
  box.height = jpeg->height - box.y - choices[3] % (jpeg->height - box.y);

  std::string wrong = MadeUpRecord(*jpeg, choices[4]);
  decoder.Decode(input, wrong, box, [](const RgbView&) {});
  wrong[choices[5] % wrong.size()] = static_cast<char>(choices[6]);
  decoder.Decode(input, wrong, box, [](const RgbView&) {});

  const std::string record = recorder.Record(input, (1 + choices[7]) / 256.0).value_or("");
  if (record.empty() || !libjpeg.Open(input).ok()) return;
  const absl::StatusOr<RgbView> expected = libjpeg.Decode(box);
  Require(expected.ok());
  int y = 0;
  decoder.Decode(input, record, box, [&](const RgbView& strip) {
    for (int i = 0; i < strip.height; ++i)
      Require(std::memcmp(strip.row(i), expected->row(y++), size_t{3} * box.width) == 0);
  });
  Require(y == box.height);
}

}  // namespace
}  // namespace shardpack

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  for (const auto kind : {shardpack::LaneKind::kScalar, shardpack::LaneKind::kVector}) {
    shardpack::ForceLanes(kind);
    shardpack::Fuzz({data, size});
  }
  return 0;
}
