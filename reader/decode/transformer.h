#pragma once

#include <string_view>

#include "common/base/bytes.h"
#include "common/image/codec.h"
#include "common/image/resize.h"
#include "common/image/rgb_buffer.h"
#include "reader/batch/batch_pool.h"
#include "reader/plan/random.h"
#include "shardread/batch.h"
#include "shardread/recipe.h"

namespace shardpack {

// Turns an encoded image into a row of a batch. Use one per thread.
class Transformer {
 public:
  explicit Transformer(const shardread::Recipe& recipe) : recipe_(recipe) {}

  // Failures hold the cause alone.
  absl::StatusOr<shardread::Crop> Apply(std::string_view encoded, Random random, BatchMemory& batch, int row);

 private:
  const shardread::Recipe recipe_;
  ImageDecoder decoder_;
  Resizer resizer_;
  RgbBuffer upright_;
  Scratch<uint8_t> scratch_;
};

}  // namespace shardpack
