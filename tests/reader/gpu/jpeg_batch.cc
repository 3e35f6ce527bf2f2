#include "tests/reader/gpu/jpeg_batch.h"

#include "common/codec/seek_points/recorder.h"
#include "reader/batch/device_pool.h"
#include "reader/cpu/cpu_renderer.h"
#include "tests/support/pictures.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

// Many boxes touch an edge, where chroma repeats.
Box BoxNearEdges(ImageSize image, std::mt19937& random) {
  Box box = RandomBox(image.width, image.height, random);
  if (random() % 3 == 0) box.width += std::exchange(box.x, 0);
  if (random() % 3 == 0) box.height += std::exchange(box.y, 0);
  if (random() % 3 == 0) box.width = image.width - box.x;
  if (random() % 3 == 0) box.height = image.height - box.y;
  return box;
}

std::vector<Operation> RandomGeometry(ImageSize image, ImageSize wanted, std::mt19937& random) {
  std::vector<Operation> operations;
  const auto add = [&](const Operation& operation) {
    if (random() % 4 == 0) operations.emplace_back(op::FlipHorizontally{});
    if (random() % 4 == 0) operations.emplace_back(op::FlipVertically{});
    operations.push_back(operation);
  };
  for (int crops = random() % 3; crops > 0; --crops) {
    const Box box = BoxNearEdges(image, random);
    // Images that are a hundred times as tall as wide are left to the CPU.
    if (box.height > 100 * box.width) continue;
    add(op::Crop{box});
    image = {box.width, box.height};
  }
  if (image.width < wanted.width || image.height < wanted.height || random() % 4 != 0) {
    image = {wanted.width + Between(random, 0, 9), wanted.height + Between(random, 0, 9)};
    add(op::Resize{image, random() % 2 == 0 ? Filter::kBilinear : Filter::kBicubic});
  }
  add(op::Crop{{Between(random, 0, image.width - wanted.width),
                Between(random, 0, image.height - wanted.height), wanted.width, wanted.height}});
  if (random() % 2 == 0) operations.emplace_back(op::FlipHorizontally{});
  return operations;
}

}  // namespace

JpegBatch::JpegBatch(unsigned seed) {
  std::mt19937 random(seed);
  for (int view = 0; view < kViews; ++view) {
    const TensorFormat format =
        EveryFormat(Between(random, 1, 70), Between(random, 1, 40))[(seed + view) % 8];
    specs_.push_back(TensorSpec::Images(kImagesTensor, view, {kImages}, format, random() % 2));
  }
  const auto recorder = std::make_unique<SeekPointRecorder>();
  for (int image = 0; image < kImages; ++image) {
    JpegStyle style =
        std::vector<JpegStyle>{{1, 1}, {2, 1}, {2, 2}, {1, 1, JpegStyle::Colours::kGrey}}[random() % 4];
    style.quality = Between(random, 20, 100);
    style.fitted_codes = random() % 2 == 0;
    // One has more segments than a block has threads.
    const int most = image == 0 ? 400 : 90;
    const ImageSize size = {Between(random, most - 74, most), Between(random, most - 74, most)};
    files_.push_back(MakeJpeg(Noise(size.width, size.height, random), style));
    std::string record = recorder->Record(files_.back(), 0.03).value();
    records_.push_back(record.empty() ? recorder->Record(files_.back(), 1).value() : record);

    ImageJob& job = jobs_.emplace_back(ImageJob{.encoded = files_.back(), .header = {size}, .image = image});
    // The last is the CPU's to decode.
    if (image < kImages - 1) job.seek_points = records_.back();
    for (const TensorSpec& spec : specs_) {
      const ImageSize wanted = {spec.format->width, spec.format->height};
      ViewJob& view = job.views.emplace_back(ViewJob{RandomGeometry(size, wanted, random), wanted, wanted});
      const auto [x, y, width, height] = RandomBox(wanted.width, wanted.height, random);
      view.erasures.resize(spec.max_erasures, {uint32_t(x), uint32_t(y), uint32_t(width), uint32_t(height),
                                               random(), true, true});
    }
  }
}

std::vector<NamedTensor> JpegBatch::Acquire(
    const std::function<std::unique_ptr<TensorPool>(const TensorSpec&)>& new_pool) const {
  std::vector<NamedTensor> batch;
  for (const TensorSpec& spec : specs_) batch.push_back({spec, Must(new_pool(spec)->Acquire(spec, {}))});
  return batch;
}

int JpegBatch::Render(const std::vector<NamedTensor>& batch, DeviceWork* work) const {
  const std::unique_ptr<Renderer> renderer = NewCpuRenderer();
  int taken = 0;
  for (ImageJob job : jobs_) {
    for (int view = 0; view < kViews; ++view) job.views[view].images = batch[view].memory.get();
    absl::Status result;
    if (work != nullptr && work->Take(job)) {
      ++taken;
    } else {
      renderer->Render({&job, 1}, {&result, 1});
    }
    REQUIRE_OK(result);
  }
  if (work != nullptr) REQUIRE_OK(work->Launch());
  for (const NamedTensor& tensor : batch) REQUIRE_OK(tensor.memory->Publish());
  return taken;
}

std::vector<Bytes> JpegBatch::OnCpu() const {
  const std::vector<NamedTensor> batch = Acquire([](const TensorSpec& spec) { return NewHostPool(spec); });
  Render(batch, nullptr);
  std::vector<Bytes> views;
  for (const NamedTensor& tensor : batch) {
    const auto* data = static_cast<const uint8_t*>(tensor.memory->data());
    views.emplace_back(data, data + tensor.bytes());
  }
  return views;
}

JpegBatch::Result JpegBatch::OnDevice(const std::shared_ptr<Device>& device, DecoderMemory memory,
                                      void* stream, const Read& read) const {
  const std::vector<NamedTensor> batch =
      Acquire([&](const TensorSpec& spec) { return Must(NewDevicePool(spec, 0, device)); });
  const std::unique_ptr<DeviceDecoder> decoder = Must(NewGpuDecoder(memory, 0, device));
  Result result{.taken = Render(batch, Must(decoder->Start(batch, {})).get())};
  for (const NamedTensor& tensor : batch) {
    REQUIRE_OK(tensor.memory->UseOn(stream));
    read(tensor.memory->data(), result.views.emplace_back(tensor.bytes()));
  }
  return result;
}

}  // namespace shardpack::testing
