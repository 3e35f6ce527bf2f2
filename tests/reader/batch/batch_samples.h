// Recognisable batches, and what a trainer should find in them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "reader/batch/batch_pool.h"

namespace shardpack::testing {

using Bytes = std::vector<uint8_t>;

// With ImageNet's mean and deviation.
TensorFormat MakeFormat(int width, int height, shardread::DType dtype, shardread::Layout layout);
std::vector<TensorFormat> EveryFormat(int width, int height);

// By the scalar arithmetic. `rgb` holds any number of whole images.
Bytes ConvertScalar(const TensorFormat& format, const Bytes& rgb);

// Random pixels and labels that depend on `number`.
struct SampleBatch {
  SampleBatch(const TensorFormat& format, int number, int images);

  // Writes the images as a decoder does, and publishes them.
  absl::Status PublishTo(BatchMemory& memory) const;

  TensorFormat format;
  Bytes rgb;
  std::vector<int64_t> labels;
  Bytes expected;  // The converted images, and then the labels.
  size_t images_bytes() const { return labels.size() * format.image_bytes(); }
  size_t labels_bytes() const { return labels.size() * sizeof(int64_t); }
};

// A pool's options with clips, erasing and extra bytes.
BatchPoolOptions WithEveryPart(const TensorFormat& format);
// Fills and publishes `rows` rows of a batch of those options, with content that depends on `number`.
absl::Status PublishEveryPart(const BatchPoolOptions& options, int number, int rows, BatchMemory& memory);
// The images and then the extra bytes, as a host pool gives them for the above.
Bytes EveryPartOnHost(const BatchPoolOptions& options, int number, int rows);

}  // namespace shardpack::testing
