#pragma once

#include <string_view>

#include "common/base/bytes.h"
#include "common/image/codec.h"
#include "common/image/resize.h"
#include "common/image/rgb_buffer.h"
#include "common/image/seek/seek_decoder.h"
#include "reader/batch/batch_pool.h"
#include "reader/plan/random.h"
#include "shardread/batch.h"
#include "shardread/recipe.h"

namespace shardpack {

// Turns an encoded image into a row of a batch. Use one per thread.
class Transformer {
 public:
  explicit Transformer(const shardread::Recipe& recipe) : recipe_(recipe) {}

  // `seek_points` may be empty. Failures hold the cause alone.
  absl::StatusOr<shardread::Crop> Apply(std::string_view encoded, std::string_view seek_points, Random random,
                                        BatchMemory& batch, int row);

  // Images decoded from seek points since the last call.
  int TakeSeekCount() { return std::exchange(seek_count_, 0); }

 private:
  const shardread::Recipe recipe_;
  ImageDecoder decoder_;
  SeekDecoder seeker_;
  int seek_count_ = 0;
  Resizer resizer_;
  RgbBuffer upright_;
  Scratch<uint8_t> scratch_;
};

}  // namespace shardpack
