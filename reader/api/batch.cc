#include "shardread/batch.h"

#include "reader/api/access.h"

namespace shardread {

using namespace shardpack;

namespace {

const BatchData& Data(const std::shared_ptr<const void>& state) {
  return *static_cast<const BatchData*>(state.get());
}

const BatchData::View& ViewOf(const BatchData& batch, int view) {
  if (view < 0 || view >= std::ssize(batch.views)) {
    ThrowIfError(InvalidArgument("this batch has %d views, so no view %d%s", batch.views.size(), view,
                                 batch.views.empty() ? "; its recipe does not decode" : ""));
  }
  return batch.views[view];
}

std::shared_ptr<const LoadedSample> WithLabel(const std::shared_ptr<const LoadedSample>& sample,
                                              int64_t label) {
  if (sample->label == label) return sample;
  struct Relabelled {
    std::shared_ptr<const LoadedSample> owner_of_bytes;
    LoadedSample sample;
  };
  const auto both = std::make_shared<Relabelled>(
      Relabelled{sample, {.id = sample->id, .label = static_cast<int32_t>(label), .fields = sample->fields}});
  return {both, &both->sample};
}

}  // namespace

int64_t Batch::epoch() const { return Data(state_).epoch; }
int64_t Batch::step() const { return Data(state_).step; }
int Batch::size() const { return Data(state_).ids.size(); }
int Batch::valid() const { return Data(state_).valid; }
const std::vector<int64_t>& Batch::ids() const { return Data(state_).ids; }
const std::vector<int64_t>& Batch::labels() const { return Data(state_).labels; }
const std::vector<int>& Batch::source_indices() const { return Data(state_).sources; }
const std::vector<uint64_t>& Batch::seeds() const { return Data(state_).seeds; }
const std::vector<int>& Batch::frames() const { return Data(state_).frames; }
const std::vector<Crop>& Batch::crops(int view) const { return ViewOf(Data(state_), view).crops; }
const std::vector<BadSample>& Batch::bad_samples() const { return Data(state_).bad_samples; }
DType Batch::dtype() const { return ViewOf(Data(state_), 0).format.dtype; }
Layout Batch::layout() const { return ViewOf(Data(state_), 0).format.layout; }
int Batch::views() const { return Data(state_).views.size(); }
int Batch::soft_label_classes() const { return Data(state_).soft_label_classes; }
int Batch::cuda_device() const { return Data(state_).cuda_device; }

Sample Batch::sample(int row) const {
  if (views() > 0) ThrowIfError(InvalidArgument("this batch is decoded; raw samples need Recipe::None"));
  if (row < 0 || row >= size())
    ThrowIfError(InvalidArgument("this batch has %d rows, so no row %d", size(), row));
  return Access::MakeSample(WithLabel(Data(state_).samples[row], labels()[row]));
}

void* Batch::images(int view) const { return ViewOf(Data(state_), view).memory->images(); }

uint8_t* Batch::masks(int view) const {
  BatchMemory& memory = *ViewOf(Data(state_), view).memory;
  return Data(state_).has_masks ? static_cast<uint8_t*>(memory.extra()) : nullptr;
}

float* Batch::soft_labels() const {
  return soft_label_classes() > 0 ? static_cast<float*>(Data(state_).views[0].memory->extra()) : nullptr;
}

const int64_t* Batch::device_labels() const {
  return views() > 0 ? Data(state_).views[0].memory->device_labels() : nullptr;
}

std::vector<int64_t> Batch::mask_shape(int view) const {
  const TensorFormat& format = ViewOf(Data(state_), view).format;
  const int frames = Data(state_).clip_frames;
  if (frames == 0) return {size(), format.height, format.width};
  return {size(), frames, format.height, format.width};
}

std::vector<int64_t> Batch::shape(int view) const {
  std::vector<int64_t> shape = mask_shape(view);
  shape.insert(layout() == Layout::kNCHW ? shape.end() - 2 : shape.end(), 3);
  return shape;
}

void Batch::UseOn(void* stream) const {
  for (const BatchData::View& view : Data(state_).views) ThrowIfError(view.memory->UseOn(stream));
}

}  // namespace shardread
