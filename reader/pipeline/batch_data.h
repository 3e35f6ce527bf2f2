#pragma once

#include <memory>
#include <vector>

#include "common/dataset/sample_reads.h"
#include "reader/batch/batch_pool.h"
#include "shardread/batch.h"

namespace shardpack {

// What a shardread::Batch holds; its members are explained there.
struct BatchData {
  int64_t epoch = 0, step = 0;
  int valid = 0;
  std::vector<int64_t> ids, labels;
  std::vector<int> sources, frames;
  std::vector<uint64_t> seeds;
  std::vector<shardread::BadSample> bad_samples;

  std::vector<std::shared_ptr<const LoadedSample>> samples;  // Without decoding.

  // With decoding.
  struct View {
    std::unique_ptr<BatchMemory> memory;  // Its extra bytes are the masks or the soft labels.
    TensorFormat format;
    std::vector<shardread::Crop> crops;
  };
  std::vector<View> views;
  bool has_masks = false;
  int clip_frames = 0, soft_label_classes = 0;  // 0 without a clip, or without Mixup.
  int cuda_device = -1;
};

}  // namespace shardpack
