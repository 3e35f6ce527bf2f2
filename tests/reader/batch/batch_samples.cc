#include "tests/reader/batch/batch_samples.h"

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
    uint8_t* target =
        image % 2 == 0 && memory.Target(image) != nullptr ? memory.Target(image) : scratch.data();
    std::copy_n(rgb.data() + image * image_bytes, image_bytes, target);
    memory.Commit(image, target, {});
  }
  return memory.Publish(labels);
}

BatchPoolOptions WithEveryPart(const TensorFormat& format) {
  return {.format = format, .batch_size = 5, .frames = 2, .erasures = 3, .extra_row_bytes = 7};
}

absl::Status PublishEveryPart(const BatchPoolOptions& options, int number, int rows, BatchMemory& memory) {
  std::mt19937_64 random(number);
  const auto below = [&](uint32_t bound) { return static_cast<uint32_t>(random() % bound); };
  const uint32_t width = options.format.width, height = options.format.height;
  Bytes rgb(3 * options.format.pixels());
  for (int image = 0; image < rows * options.frames; ++image) {
    for (uint8_t& level : rgb) level = below(256);
    std::vector<Erasure> erasures(below(options.erasures + 1));
    for (Erasure& erasure : erasures) {
      const uint32_t x = below(width), y = below(height);
      erasure = {x, y, below(width - x + 1), below(height - y + 1), random(), below(4) > 0, below(2) > 0};
    }
    memory.Commit(image, rgb.data(), erasures);
  }
  std::generate_n(memory.ExtraTarget(), rows * options.extra_row_bytes, [&] { return below(256); });
  return memory.Publish(std::vector<int64_t>(rows));
}

Bytes EveryPartOnHost(const BatchPoolOptions& options, int number, int rows) {
  const std::unique_ptr<BatchMemory> memory = NewHostPool(options)->Acquire().value();
  if (!PublishEveryPart(options, number, rows, *memory).ok()) return {};
  const auto* images = static_cast<const uint8_t*>(memory->images());
  const auto* extra = static_cast<const uint8_t*>(memory->extra());
  Bytes bytes(images, images + options.format.image_bytes() * options.frames * rows);
  bytes.insert(bytes.end(), extra, extra + rows * options.extra_row_bytes);
  return bytes;
}

}  // namespace shardpack::testing
