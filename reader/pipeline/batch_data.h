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
  std::vector<int> sources;
  std::vector<shardread::BadSample> bad_samples;

  std::vector<std::shared_ptr<const LoadedSample>> samples;  // Without decoding.

  std::unique_ptr<BatchMemory> memory;  // With decoding.
  TensorFormat format;
  std::vector<shardread::Crop> crops;
  int cuda_device = -1;
};

}  // namespace shardpack
