// Checks <shardread/torch.h> on the dataset that it is given, and prints each check that fails.
#include <shardread/reader.h>
#include <shardread/torch.h>

#include <cstdio>
#include <set>

#define EXPECT(condition) Expect(condition, #condition, __LINE__)

namespace {

using shardread::DType;
using shardread::Layout;

int failures = 0;

void Expect(bool holds, const char* text, int line) {
  if (!holds) std::printf("line %d: %s\n", line, text);
  failures += !holds;
}

shardread::Options Decoding(DType dtype = DType::kUint8, Layout layout = Layout::kNCHW) {
  shardread::Options options;
  options.batch_size = 4;
  options.recipe = shardread::Recipe::Eval(8);
  options.recipe.mean = {0, 0, 0};
  options.recipe.std = {1, 1, 1};
  options.dtype = dtype;
  options.layout = layout;
  return options;
}

shardread::Batch FirstBatch(const shardread::Dataset& dataset, const shardread::Options& options) {
  return *shardread::Reader(dataset, options).Epoch(0).begin();
}

void CheckFormat(const shardread::Dataset& dataset, DType dtype, at::ScalarType type, Layout layout) {
  const shardread::Batch batch = FirstBatch(dataset, Decoding(dtype, layout));
  const shardread::Tensors all = shardread::ToTorch(batch);
  const at::Tensor &images = all.images, &labels = all.labels, &ids = all.ids;
  EXPECT(images.scalar_type() == type && images.is_cpu() && images.is_contiguous());
  EXPECT(images.data_ptr() == batch.images());
  EXPECT(labels.data_ptr<int64_t>() == batch.labels().data() && labels.sizes() == at::IntArrayRef{4});
  EXPECT(ids.data_ptr<int64_t>() == batch.ids().data() && ids.sizes() == at::IntArrayRef{4});

  const at::Tensor expected = shardread::ToTorch(FirstBatch(dataset, Decoding())).images.to(at::kFloat);
  at::Tensor pixels = (layout == Layout::kNCHW ? images : images.permute({0, 3, 1, 2})).to(at::kFloat);
  if (dtype != DType::kUint8) pixels = pixels.mul(255);
  EXPECT(pixels.sizes() == at::IntArrayRef({4, 3, 8, 8}));
  EXPECT(expected.std().item<float>() > 1);
  EXPECT(pixels.sub(expected).abs().max().item<float>() < 0.6);

  // With twice as many ranks as samples, half get an empty batch.
  shardread::Options options = Decoding(dtype, layout);
  options.world_size = 2 * dataset.size();
  int empty_batches = 0;
  for (const int rank : {2 * dataset.size() - 2, 2 * dataset.size() - 1}) {
    options.rank = rank;
    const shardread::Batch small = FirstBatch(dataset, options);
    const shardread::Tensors tensors = shardread::ToTorch(small);
    EXPECT(tensors.images.sizes() == at::IntArrayRef(small.shape()) && tensors.images.scalar_type() == type);
    EXPECT(tensors.labels.numel() == small.size() && tensors.ids.clone().numel() == small.size());
    empty_batches += small.size() == 0;
  }
  EXPECT(empty_batches > 0);
}

void CheckViewsOwnTheirBatch(const shardread::Dataset& dataset) {
  std::vector<at::Tensor> views, copies;
  {
    shardread::Reader reader(dataset, Decoding());
    for (const shardread::Batch& batch : reader.Epoch(0)) {
      const shardread::Tensors tensors = shardread::ToTorch(batch);
      // One kind from each batch, so that none lives on another's hold.
      const at::Tensor kinds[] = {tensors.images, tensors.labels, tensors.ids};
      views.push_back(kinds[batch.step() % 3].slice(0, 0, 2));
      copies.push_back(views.back().clone());
    }
  }
  EXPECT(views.size() > 20);
  for (size_t i = 0; i < views.size(); ++i) EXPECT(views[i].equal(copies[i]));
}

void CheckDroppedTensorsFreeTheirBatch(const shardread::Dataset& dataset) {
  shardread::Options options = Decoding();
  options.batch_size = 1;
  shardread::Reader reader(dataset, options);
  std::set<void*> buffers;
  for (const shardread::Batch& batch : reader.Epoch(0))
    buffers.insert(shardread::ToTorch(batch).images.data_ptr());
  EXPECT(std::ssize(buffers) < dataset.size() / 2);
}

void CheckRawBatch(const shardread::Dataset& dataset) {
  const shardread::Batch batch = FirstBatch(dataset, {});
  const shardread::Tensors tensors = shardread::ToTorch(batch);
  EXPECT(!tensors.images.defined());
  EXPECT(tensors.ids.sum().item<int64_t>() == dataset.size() * (dataset.size() - 1) / 2);
}

}  // namespace

int main(int, char** arguments) {  // NOLINT(bugprone-exception-escape)
  const shardread::Dataset dataset = shardread::Dataset::Open(arguments[1]);
  for (const Layout layout : {Layout::kNCHW, Layout::kNHWC}) {
    CheckFormat(dataset, DType::kUint8, at::kByte, layout);
    CheckFormat(dataset, DType::kFloat32, at::kFloat, layout);
    CheckFormat(dataset, DType::kFloat16, at::kHalf, layout);
    CheckFormat(dataset, DType::kBFloat16, at::kBFloat16, layout);
  }
  CheckViewsOwnTheirBatch(dataset);
  CheckDroppedTensorsFreeTheirBatch(dataset);
  CheckRawBatch(dataset);
  return failures > 0;
}
