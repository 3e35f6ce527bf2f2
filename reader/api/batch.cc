#include "shardread/batch.h"

#include "reader/api/access.h"

namespace shardread {

using namespace shardpack;

namespace {

const BatchData& Data(const std::shared_ptr<const void>& state) {
  return *static_cast<const BatchData*>(state.get());
}

}  // namespace

int64_t Batch::epoch() const { return Data(state_).epoch; }
int64_t Batch::step() const { return Data(state_).step; }
int Batch::size() const { return Data(state_).ids.size(); }
int Batch::valid() const { return Data(state_).valid; }
const std::vector<int64_t>& Batch::ids() const { return Data(state_).ids; }
const std::vector<int64_t>& Batch::labels() const { return Data(state_).labels; }
const std::vector<int>& Batch::sources() const { return Data(state_).sources; }
const std::vector<Crop>& Batch::crops() const { return Data(state_).crops; }
const std::vector<BadSample>& Batch::bad_samples() const { return Data(state_).bad_samples; }
DType Batch::dtype() const { return Data(state_).format.dtype; }
Layout Batch::layout() const { return Data(state_).format.layout; }
int Batch::cuda_device() const { return Data(state_).cuda_device; }

Sample Batch::sample(int row) const {
  if (Data(state_).memory)
    ThrowIfError(InvalidArgument("this batch is decoded; raw samples need Recipe::None"));
  if (row < 0 || row >= size())
    ThrowIfError(InvalidArgument("this batch has %d rows, so no row %d", size(), row));
  return Access::MakeSample(Data(state_).samples[row]);
}

void* Batch::images() const { return Data(state_).memory ? Data(state_).memory->images() : nullptr; }

const int64_t* Batch::device_labels() const {
  return Data(state_).memory ? Data(state_).memory->device_labels() : nullptr;
}

std::array<int64_t, 4> Batch::shape() const {
  const TensorFormat& format = Data(state_).format;
  if (format.layout == Layout::kNCHW) return {size(), 3, format.height, format.width};
  return {size(), format.height, format.width, 3};
}

void Batch::UseOn(void* stream) const {
  if (Data(state_).memory) ThrowIfError(Data(state_).memory->UseOn(stream));
}

}  // namespace shardread
