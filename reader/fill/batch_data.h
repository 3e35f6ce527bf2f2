#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "common/dataset/sample_reads.h"
#include "reader/batch/tensor_pool.h"
#include "reader/plan/position.h"
#include "shardread/batch.h"

namespace shardpack {

// The names of the tensors that shardread::Batch has a method for.
inline constexpr const char *kImagesTensor = "images", *kMasksTensor = "masks", *kLabelsTensor = "labels",
                            *kSoftLabelsTensor = "soft_labels";

// The view of an output's tensor, which keeps its name apart from those above.
inline constexpr int kOutputView = -1;

// What a batch holds of one of Options::outputs, besides any tensor.
struct OutputData {
  enum class Form { kTensor, kText, kJson, kBytes, kObjects };

  std::string name;
  Form form = Form::kTensor;
  std::vector<uint8_t> missing;
  std::vector<std::string> list;
  std::vector<shardread::Objects> objects;
};

struct NamedTensor : TensorSpec {
  std::unique_ptr<TensorMemory> memory;
};

// What a shardread::Batch holds. Most members are explained there.
struct BatchData {
  // Null if the batch has no such tensor.
  const NamedTensor* Find(std::string_view name, int view = 0) const {
    for (const NamedTensor& tensor : tensors) {
      if (tensor.view == view && tensor.name == name) return &tensor;
    }
    return nullptr;
  }

  // Gives one of the tensors another shape, before it has any memory.
  void Reshape(const TensorSpec& spec) {
    for (TensorSpec& tensor : tensors) {
      if (tensor.view == spec.view && tensor.name == spec.name) tensor = spec;
    }
  }

  Position after;  // Where the job stands once this batch is delivered.
  int valid = 0;
  std::vector<int64_t> ids, labels;
  std::vector<int> sources;
  std::vector<uint64_t> seeds;
  std::vector<shardread::BadSample> bad_samples;

  // The fillers make the rest.
  std::vector<NamedTensor> tensors;
  std::vector<std::vector<shardread::Crop>> crops;  // By view, and then by row.
  ImageSize bucket;
  std::vector<ImageSize> view_shapes;
  std::vector<int> frames;
  std::vector<OutputData> outputs;
  std::vector<std::shared_ptr<const LoadedSample>> samples;  // Only without a recipe and outputs.

  int cuda_device = -1;
};

}  // namespace shardpack
