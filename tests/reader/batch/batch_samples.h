// Recognisable batches, and what a trainer should find in them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "reader/batch/tensor_pool.h"

namespace shardpack::testing {

using Bytes = std::vector<uint8_t>;

// With ImageNet's mean and deviation.
TensorFormat MakeFormat(int width, int height, shardread::DType dtype, shardread::Layout layout);
std::vector<TensorFormat> EveryFormat(int width, int height);

// By the scalar arithmetic. `rgb` holds any number of whole images.
Bytes ConvertScalar(const TensorFormat& format, const Bytes& rgb);

TensorSpec ImagesSpec(const TensorFormat& format, int images);
TensorSpec BytesSpec(int rows);  // Seven for each row.

// Random content that depends on `number`.
struct SampleBatch {
  SampleBatch(TensorSpec spec, int number);

  // Writes the content as a filler or a renderer does, and publishes it.
  absl::Status PublishTo(TensorMemory& memory) const;

  TensorSpec spec;
  Bytes written, expected;
};

// Clips with erasing, whose number of rows and image size depend on `number`. They are largest for 0.
TensorSpec ErasedClips(TensorFormat format, int number);
// Fills and publishes such a tensor, with content that depends on `number`.
absl::Status PublishErased(const TensorSpec& spec, int number, TensorMemory& memory);
// What a host pool gives for the above.
Bytes ErasedOnHost(const TensorSpec& spec, int number);

}  // namespace shardpack::testing
