#include "tests/batch/batch_samples.h"

#include <algorithm>
#include <random>

#include "common/image/image.h"
#include "reader/batch/element.h"

namespace shardpack::testing {

using shardread::DType;
using shardread::Layout;

TensorFormat MakeFormat(int width, int height, DType dtype, Layout layout) {
  return {width, height, dtype, layout, {0.485f, 0.456f, 0.406f}, {0.229f, 0.224f, 0.225f}};
}

std::vector<TensorFormat> EveryFormat(int width, int height) {
  std::vector<TensorFormat> formats;
  for (const DType dtype : {DType::kUint8, DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
    for (const Layout layout : {Layout::kNCHW, Layout::kNHWC}) {
      formats.push_back(MakeFormat(width, height, dtype, layout));
    }
  }
  return formats;
}

Bytes ConvertScalar(const TensorFormat& format, const Bytes& rgb) {
  const Conversion conversion(format);
  Bytes out(rgb.size() * format.element_bytes());
  for (size_t i = 0; i < rgb.size() / 3; ++i) {
    ConvertPixel(conversion, rgb.data(), out.data(), i / format.pixels(), i % format.pixels());
  }
  return out;
}

SampleBatch::SampleBatch(const TensorFormat& format, int number, int images)
    : format(format), rgb(images * format.pixels() * 3), labels(images) {
  std::mt19937_64 random(number);
  for (uint8_t& level : rgb) level = static_cast<uint8_t>(random());
  for (int64_t& label : labels) label = static_cast<int64_t>(random());
  expected = ConvertScalar(format, rgb);
  const auto* label_bytes = reinterpret_cast<const uint8_t*>(labels.data());
  expected.insert(expected.end(), label_bytes, label_bytes + labels_bytes());
}

absl::Status SampleBatch::PublishTo(BatchMemory& memory) const {
  const size_t image_bytes = format.pixels() * 3;
  Bytes scratch(image_bytes + kImageSlack);
  for (int image = 0; image < static_cast<int>(labels.size()); ++image) {
    uint8_t* target = memory.Target(image, scratch.data());
    std::copy_n(rgb.data() + image * image_bytes, image_bytes, target);
    memory.Commit(image, target);
  }
  return memory.Publish(labels);
}

}  // namespace shardpack::testing
