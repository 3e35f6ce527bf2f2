#include "shardread/batch.h"

#include <algorithm>

#include "common/base/text.h"
#include "reader/api/access.h"

namespace shardread {

using namespace shardpack;

namespace {

const NamedTensor& ImagesOf(const Batch& batch, int view) {
  const NamedTensor* images = Access::DataOf(batch).Find(kImagesTensor, view);
  if (images == nullptr) {
    ThrowIfError(InvalidArgument("this batch has %d views, so no view %d%s", batch.views(), view,
                                 !Access::DataOf(batch).outputs.empty() ? "; ask for its outputs by name"
                                 : batch.views() == 0                   ? "; its recipe does not decode"
                                                                        : ""));
  }
  return *images;
}

const OutputData& OutputOf(const Batch& batch, const std::string& name) {
  const std::vector<OutputData>& outputs = Access::DataOf(batch).outputs;
  const auto found = std::ranges::find(outputs, name, &OutputData::name);
  if (found == outputs.end()) ThrowIfError(InvalidArgument("this batch has no output '%s'", Printable(name)));
  return *found;
}

const OutputData& OutputFor(std::string_view method, const Batch& batch, const std::string& name) {
  using Form = OutputData::Form;
  const OutputData& output = OutputOf(batch, name);
  const char* own = output.form == Form::kTensor    ? "tensor"
                    : output.form == Form::kObjects ? "objects"
                                                    : "list";
  if (method != own)
    ThrowIfError(InvalidArgument("the output '%s' is no %s; use Batch::%s", Printable(name), method, own));
  return output;
}

template <typename Element>
Element* ValuesOrNull(const Batch& batch, const char* name, int view = 0) {
  const NamedTensor* tensor = Access::DataOf(batch).Find(name, view);
  return tensor != nullptr ? static_cast<Element*>(tensor->memory->data()) : nullptr;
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

int64_t Batch::epoch() const { return Access::DataOf(*this).after.epoch(); }
int64_t Batch::step() const { return Access::DataOf(*this).after.step() - 1; }
int Batch::size() const { return Access::DataOf(*this).ids.size(); }
int Batch::valid() const { return Access::DataOf(*this).valid; }
const std::vector<int64_t>& Batch::ids() const { return Access::DataOf(*this).ids; }
const std::vector<int64_t>& Batch::labels() const { return Access::DataOf(*this).labels; }
const std::vector<int>& Batch::source_indices() const { return Access::DataOf(*this).sources; }
const std::vector<uint64_t>& Batch::seeds() const { return Access::DataOf(*this).seeds; }
const std::vector<int>& Batch::frames() const { return Access::DataOf(*this).frames; }
const std::vector<BadSample>& Batch::bad_samples() const { return Access::DataOf(*this).bad_samples; }
DType Batch::dtype() const { return ImagesOf(*this, 0).format->dtype; }
Layout Batch::layout() const { return ImagesOf(*this, 0).format->layout; }
int Batch::cuda_device() const { return Access::DataOf(*this).cuda_device; }

int Batch::views() const {
  const BatchData& data = Access::DataOf(*this);
  return data.outputs.empty() ? data.crops.size() : 0;
}

OutputTensor Batch::tensor(const std::string& name) const {
  OutputFor("tensor", *this, name);
  const NamedTensor& tensor = *Access::DataOf(*this).Find(name, kOutputView);
  return {tensor.memory->data(), tensor.shape, tensor.type};
}

const std::vector<std::string>& Batch::list(const std::string& name) const {
  return OutputFor("list", *this, name).list;
}

const std::vector<Objects>& Batch::objects(const std::string& name) const {
  return OutputFor("objects", *this, name).objects;
}

const std::vector<uint8_t>& Batch::missing(const std::string& name) const {
  return OutputOf(*this, name).missing;
}

Sample Batch::sample(int row) const {
  if (views() > 0 || !Access::DataOf(*this).outputs.empty())
    ThrowIfError(InvalidArgument("this batch is decoded; raw samples need Recipe::None, and no outputs"));
  if (row < 0 || row >= size())
    ThrowIfError(InvalidArgument("this batch has %d rows, so no row %d", size(), row));
  return Access::MakeSample(WithLabel(Access::DataOf(*this).samples[row], labels()[row]));
}

const std::vector<Crop>& Batch::crops(int view) const {
  const auto& crops = Access::DataOf(*this).crops;
  return crops[view >= 0 && view < std::ssize(crops) ? view : ImagesOf(*this, view).view];
}

void* Batch::images(int view) const { return ImagesOf(*this, view).memory->data(); }
std::vector<int64_t> Batch::shape(int view) const { return ImagesOf(*this, view).shape; }
float* Batch::soft_labels() const { return ValuesOrNull<float>(*this, kSoftLabelsTensor); }
const int64_t* Batch::device_labels() const { return ValuesOrNull<int64_t>(*this, kLabelsTensor); }

uint8_t* Batch::masks(int view) const {
  return ValuesOrNull<uint8_t>(*this, kMasksTensor, ImagesOf(*this, view).view);
}

std::vector<int64_t> Batch::mask_shape(int view) const {
  std::vector<int64_t> sizes = shape(view);
  sizes.erase(sizes.end() - (layout() == Layout::kNCHW ? 3 : 1));
  return sizes;
}

int Batch::soft_label_classes() const {
  const NamedTensor* soft = Access::DataOf(*this).Find(kSoftLabelsTensor);
  return soft != nullptr ? soft->shape.back() : 0;
}

void Batch::UseOn(void* stream) const {
  for (const NamedTensor& tensor : Access::DataOf(*this).tensors) ThrowIfError(tensor.memory->UseOn(stream));
}

}  // namespace shardread
