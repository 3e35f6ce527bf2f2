// Written against release 1.1, and never to be changed. It runs in this folder and prints with_torch.txt.
#include <shardread/reader.h>
#include <shardread/torch.h>

#include <iostream>

using namespace shardread;

namespace {

void Show(const char* name, const at::Tensor& tensor) {
  std::cout << name;
  if (tensor.defined()) {
    for (const int64_t size : tensor.sizes()) std::cout << ' ' << size;
    std::cout << ", " << tensor.element_size() << " bytes, " << tensor.sum().item<float>();
  }
  std::cout << '\n';
}

Batch FirstBatch(const Recipe& recipe, const std::vector<Output>& outputs = {}) {
  Options options;
  options.batch_size = 4;
  options.recipe = recipe;
  options.outputs = outputs;
  options.dtype = DType::kUint8;
  options.log = [](const std::string&) {};
  return *Reader(Dataset::Open("corrected"), options).Epoch(0).Next();
}

}  // namespace

int main() {
  try {
    Recipe mixed = Recipe::Train(8);
    mixed.mixup = Mixup();
    // The tensors outlive their batches and readers.
    for (const Tensors& tensors : {ToTorch(FirstBatch(Recipe::Segmentation(8))), ToTorch(FirstBatch(mixed)),
                                   ToTorch(FirstBatch(Recipe::Dino(16, 8, 1)), 2)}) {
      Show("images", tensors.images);
      Show("masks", tensors.masks);
      Show("soft labels", tensors.soft_labels);
      Show("labels", tensors.labels);
      Show("ids", tensors.ids);
    }
    Show("array",
         ToTorch(FirstBatch(Recipe::None(), {{"array", Output::Kind::kArray, {"latent"}}}), "array"));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
